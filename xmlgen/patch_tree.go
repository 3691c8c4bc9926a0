package xmlgen

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// node is an element of a generic XML tree, which unlike libvirtxml's structs loses nothing.
type node = etree.Element

func parseTree(text string) (*node, error) {
	document := etree.NewDocument()
	if err := document.ReadFromString(text); err != nil {
		return nil, fmt.Errorf("parsing XML: %w", err)
	}
	if document.Root() == nil {
		return nil, errors.New("parsing XML: there is no element")
	}
	return document.Root(), nil
}

func parseTrees(texts ...string) ([]*node, error) {
	trees := make([]*node, len(texts))
	for i, text := range texts {
		var err error
		if trees[i], err = parseTree(text); err != nil {
			return nil, err
		}
	}
	return trees, nil
}

func treeText(n *node) string {
	var text strings.Builder
	// The canonical forms escape carriage returns and newlines that a parser would otherwise normalise.
	portable(n).WriteTo(&text, &etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true})
	return text.String()
}

// portable copies an element together with the namespace declarations that it inherits and uses.
func portable(n *node) *node {
	clone := n.Copy()
	for ancestor := n.Parent(); ancestor != nil; ancestor = ancestor.Parent() {
		for _, attribute := range ancestor.Attr {
			if !isDeclaration(attribute) || clone.SelectAttr(attribute.FullKey()) != nil {
				continue
			}
			if attribute.Space == "" || usesPrefix(n, attribute.Key) {
				clone.CreateAttr(attribute.FullKey(), attribute.Value)
			}
		}
	}
	return clone
}

func usesPrefix(n *node, prefix string) bool {
	return n.Space == prefix ||
		slices.ContainsFunc(n.Attr, func(a etree.Attr) bool { return a.Space == prefix }) ||
		slices.ContainsFunc(n.ChildElements(), func(child *node) bool { return usesPrefix(child, prefix) })
}

func isDeclaration(a etree.Attr) bool { return a.Space == "xmlns" || a.Space == "" && a.Key == "xmlns" }

func attributesOf(n *node) map[string]string {
	attributes := map[string]string{}
	for _, a := range n.Attr {
		if !isDeclaration(a) {
			attributes[a.FullKey()] = a.Value
		}
	}
	return attributes
}

// kindOf is an element's name, whichever prefix spells its namespace.
func kindOf(n *node) string { return n.NamespaceURI() + " " + n.Tag }

func childrenOfKind(parent *node, kind string) []*node {
	return slices.DeleteFunc(parent.ChildElements(), func(child *node) bool { return kindOf(child) != kind })
}

// textOf ignores the indentation between child elements.
func textOf(n *node) string {
	if strings.TrimSpace(n.Text()) == "" {
		return ""
	}
	return n.Text()
}

// valueAt reads a path such as "mac/@address", "@type" or "serial". Whatever is missing reads as "".
func valueAt(n *node, path string) string {
	elements, attribute, isAttribute := strings.Cut(path, "@")
	if n = elementAt(n, elements); n == nil {
		return ""
	}
	if isAttribute {
		return n.SelectAttrValue(attribute, "")
	}
	return textOf(n)
}

func elementAt(n *node, path string) *node {
	for step := range strings.SplitSeq(path, "/") {
		if n != nil && step != "" {
			n = n.SelectElement(step)
		}
	}
	return n
}

// setAt writes a path as valueAt reads it, making the elements on the way.
func setAt(n *node, path, value string) {
	elements, attribute, isAttribute := strings.Cut(path, "@")
	if n = makeAt(n, elements); isAttribute {
		n.CreateAttr(attribute, value)
	} else {
		n.SetText(value)
	}
}

func makeAt(n *node, path string) *node {
	for step := range strings.SplitSeq(path, "/") {
		if step == "" {
			continue
		}
		if child := n.SelectElement(step); child != nil {
			n = child
		} else {
			n = n.CreateElement(step)
		}
	}
	return n
}

func removeAt(n *node, path string) {
	elements, attribute, isAttribute := strings.Cut(path, "@")
	switch n = elementAt(n, elements); {
	case n == nil:
	case isAttribute:
		n.RemoveAttr(attribute)
	default:
		n.Parent().RemoveChild(n)
	}
}

// copyAt makes the path in to what it is in from, present or not.
func copyAt(to, from *node, path string) {
	removeAt(to, path)
	if strings.Contains(path, "@") {
		if value := valueAt(from, path); value != "" {
			setAt(to, path, value)
		}
	} else if source := elementAt(from, path); source != nil {
		makeAt(to, path[:strings.LastIndexByte(path, '/')+1]).AddChild(portable(source))
	}
}

// within reports whether whole has all that part has, as libvirt's copy of a definition does.
func within(part, whole *node) bool {
	if kindOf(part) != kindOf(whole) || textOf(part) != "" && textOf(part) != textOf(whole) {
		return false
	}
	has := attributesOf(whole)
	for name, value := range attributesOf(part) {
		if has[name] != value {
			return false
		}
	}
	return !slices.Contains(pair(part.ChildElements(), whole.ChildElements(), within), -1)
}

// sameTree compares meaning: prefixes, indentation and the order of unlike elements do not count.
func sameTree(a, b *node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return canonical(a) == canonical(b)
}

func canonical(n *node) string {
	children := n.ChildElements()
	slices.SortStableFunc(children, func(a, b *node) int { return strings.Compare(kindOf(a), kindOf(b)) })
	var text strings.Builder
	fmt.Fprintf(&text, "<%s %q %q", kindOf(n), attributesOf(n), textOf(n))
	for _, child := range children {
		text.WriteString(canonical(child))
	}
	return text.String() + ">"
}

func sameAt(a, b *node, path string) bool {
	if strings.Contains(path, "@") {
		return valueAt(a, path) == valueAt(b, path)
	}
	return sameTree(elementAt(a, path), elementAt(b, path))
}
