package xslt

import (
	"regexp"
	"slices"
	"strings"
)

const (
	xslSpace = "http://www.w3.org/1999/XSL/Transform"
	xmlSpace = "http://www.w3.org/XML/1998/namespace"
	spaces   = " \t\r\n"
)

func isSpace(text string) bool { return strings.Trim(text, spaces) == "" }

func fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(spaces, r) })
}

// An expandedName is what makes two names equal.
type expandedName struct{ space, local string }

type name struct {
	expandedName
	prefix string
}

func plainName(local string) name { return name{expandedName: expandedName{local: local}} }

func (n name) String() string {
	if n.prefix == "" {
		return n.local
	}
	return n.prefix + ":" + n.local
}

const ncName = `[\pL_][\pL\p{Nd}\p{Mn}_.\-]*`

var qualifiedName = regexp.MustCompile(`^(?:(` + ncName + `):)?(` + ncName + `)$`)

func splitName(text string) name {
	parts := qualifiedName.FindStringSubmatch(text)
	if parts == nil {
		failf("%.60q is not a valid XML name", text)
	}
	return name{expandedName{local: parts[2]}, parts[1]}
}

type nodeKind int

const (
	rootNode nodeKind = iota
	elementNode
	attributeNode
	textNode
	commentNode
	instructionNode
	namespaceNode
)

// A binding is a namespace declaration.
type binding struct{ prefix, space string }

// A node is part of a document, as XPath sees it.
type node struct {
	kind nodeKind
	name
	value                string
	parent               *node
	children, attributes []*node
	bindings             []binding
	// order is the position in the document, and line that in its text.
	order, line int
}

func (n *node) add(child *node) *node {
	child.parent = n
	n.children = append(n.children, child)
	return child
}

func (n *node) addText(text string) {
	if last := len(n.children) - 1; last >= 0 && n.children[last].kind == textNode {
		n.children[last].value += text
	} else if text != "" {
		n.add(&node{kind: textNode, value: text})
	}
}

func (n *node) findAttribute(wanted expandedName) *node {
	for _, attribute := range n.attributes {
		if attribute.expandedName == wanted {
			return attribute
		}
	}
	return nil
}

func (n *node) setAttribute(key name, value string) {
	if existing := n.findAttribute(key.expandedName); existing != nil {
		existing.value = value
		return
	}
	n.attributes = append(n.attributes, &node{kind: attributeNode, name: key, value: value, parent: n})
}

// attribute returns the value of an attribute in no namespace.
func (n *node) attribute(local string) (value string, present bool) {
	if attribute := n.findAttribute(expandedName{local: local}); attribute != nil {
		return attribute.value, true
	}
	return "", false
}

func (n *node) isXSL(local string) bool {
	return n.kind == elementNode && n.expandedName == expandedName{xslSpace, local}
}

func (n *node) root() *node {
	for n.parent != nil {
		n = n.parent
	}
	return n
}

// walk visits the node and its descendants, without attributes, in document order.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

func indexOfPrefix(bindings []binding, prefix string) int {
	return slices.IndexFunc(bindings, func(b binding) bool { return b.prefix == prefix })
}

// inScope returns the namespace declarations that hold at the node, innermost first.
func (n *node) inScope() (all []binding) {
	for ; n != nil; n = n.parent {
		for _, b := range n.bindings {
			if indexOfPrefix(all, b.prefix) < 0 {
				all = append(all, b)
			}
		}
	}
	return all
}

// lookup returns the namespace of a prefix, or the default namespace for "".
func (n *node) lookup(prefix string) string {
	if prefix == "xml" {
		return xmlSpace
	}
	for ; n != nil; n = n.parent {
		if i := indexOfPrefix(n.bindings, prefix); i >= 0 {
			return n.bindings[i].space
		}
	}
	if prefix != "" {
		failf("the namespace prefix %q is not declared; add xmlns:%s=\"...\" to the root element", prefix, prefix)
	}
	return ""
}

// resolve expands a name written at the node. Only an element's name takes the default namespace.
func (n *node) resolve(text string, kind nodeKind) name {
	resolved := splitName(text)
	if resolved.prefix != "" || kind == elementNode {
		resolved.space = n.lookup(resolved.prefix)
	}
	return resolved
}
