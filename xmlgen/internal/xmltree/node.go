// Package xmltree reads, compares and patches XML as a generic tree, which unlike libvirtxml's structs loses nothing.
//
// A path is plain, such as "mac/@address", "@type" or "serial", and takes the first element at each step.
// A query is in etree's part of XPath, such as "devices/*[@type='pci']". Paths and children of a nil node read as empty.
package xmltree

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Node is an element.
type Node etree.Element

func (n *Node) element() *etree.Element { return (*etree.Element)(n) }

// Parse returns the root of a document.
func Parse(text string) (*Node, error) {
	document := etree.NewDocument()
	if err := document.ReadFromString(text); err != nil {
		return nil, fmt.Errorf("parsing XML: %w", err)
	}
	if document.Root() == nil {
		return nil, errors.New("parsing XML: there is no element")
	}
	return (*Node)(document.Root()), nil
}

// XML returns the element as a document of its own.
func (n *Node) XML() string {
	var text strings.Builder
	// The canonical forms escape carriage returns and newlines that a parser would otherwise normalise.
	n.Copy().element().WriteTo(&text, &etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true})
	return text.String()
}

// Copy includes the namespace declarations that the element inherits and uses, so the copy fits anywhere.
func (n *Node) Copy() *Node {
	clone := n.element().Copy()
	for ancestor := n.Parent(); ancestor != nil; ancestor = ancestor.Parent() {
		for _, attribute := range ancestor.Attr {
			if !isDeclaration(attribute) || clone.SelectAttr(attribute.FullKey()) != nil {
				continue
			}
			if attribute.Space == "" || n.usesPrefix(attribute.Key) {
				clone.CreateAttr(attribute.FullKey(), attribute.Value)
			}
		}
	}
	return (*Node)(clone)
}

func (n *Node) usesPrefix(prefix string) bool {
	return n.Space == prefix ||
		slices.ContainsFunc(n.Attr, func(a etree.Attr) bool { return a.Space == prefix }) ||
		slices.ContainsFunc(n.Children(), func(child *Node) bool { return child.usesPrefix(prefix) })
}

func isDeclaration(a etree.Attr) bool { return a.Space == "xmlns" || a.Space == "" && a.Key == "xmlns" }

// Attributes leaves out namespace declarations.
func (n *Node) Attributes() map[string]string {
	attributes := map[string]string{}
	for _, a := range n.Attr {
		if !isDeclaration(a) {
			attributes[a.FullKey()] = a.Value
		}
	}
	return attributes
}

// Text ignores the indentation between child elements.
func (n *Node) Text() string {
	if n == nil || strings.TrimSpace(n.element().Text()) == "" {
		return ""
	}
	return n.element().Text()
}

// Kind is an element's namespace and name with a space between them, whichever prefix spells the namespace.
func (n *Node) Kind() string { return n.element().NamespaceURI() + " " + n.Tag }

func (n *Node) Parent() *Node     { return (*Node)(n.element().Parent()) }
func (n *Node) Children() []*Node { return n.ChildrenNamed("") }

// ChildrenNamed matches the name in any namespace, and ChildrenOfKind only in one.
func (n *Node) ChildrenNamed(tag string) (children []*Node) {
	if n == nil {
		return nil
	}
	for child := range n.element().ChildElementsSeq() {
		if tag == "" || child.Tag == tag {
			children = append(children, (*Node)(child))
		}
	}
	return children
}

func (n *Node) ChildrenOfKind(kind string) []*Node {
	return slices.DeleteFunc(n.Children(), func(child *Node) bool { return child.Kind() != kind })
}

// Find returns the first element that a query selects, or nil.
func (n *Node) Find(query string) *Node { return (*Node)(n.element().FindElement(query)) }

func (n *Node) FindAll(query string) (found []*Node) {
	for _, element := range n.element().FindElements(query) {
		found = append(found, (*Node)(element))
	}
	return found
}

// Create and Add put an element after the last child, and AddFirst before the first.
func (n *Node) Create(tag string) *Node { return (*Node)(n.element().CreateElement(tag)) }
func (n *Node) Add(child *Node)         { n.element().AddChild(child.element()) }
func (n *Node) AddFirst(child *Node)    { n.element().InsertChildAt(0, child.element()) }

// AddAfter makes another element the next sibling.
func (n *Node) AddAfter(sibling *Node) {
	n.element().Parent().InsertChildAt(n.element().Index()+1, sibling.element())
}

// Detach takes the element out of its parent.
func (n *Node) Detach() { n.Parent().element().RemoveChild(n.element()) }

// DetachIfEmpty detaches an element that has neither attributes nor child elements.
func (n *Node) DetachIfEmpty() {
	if n != nil && len(n.Attributes())+len(n.Children()) == 0 {
		n.Detach()
	}
}

// RemoveAll detaches every element that the queries select.
func (n *Node) RemoveAll(queries ...string) {
	for _, query := range queries {
		for _, found := range n.FindAll(query) {
			found.Detach()
		}
	}
}
