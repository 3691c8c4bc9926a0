package xmltree

import "strings"

// At returns the element at a path, or nil.
func (n *Node) At(path string) *Node {
	for step := range strings.SplitSeq(path, "/") {
		if n != nil && step != "" {
			n = (*Node)(n.element().SelectElement(step))
		}
	}
	return n
}

func (n *Node) Has(path string) bool { return n.At(path) != nil }

// Value reads an attribute or an element's text. Whatever is missing reads as "".
func (n *Node) Value(path string) string {
	elements, attribute, isAttribute := strings.Cut(path, "@")
	if n = n.At(elements); n != nil && isAttribute {
		return n.element().SelectAttrValue(attribute, "")
	}
	return n.Text()
}

// Values reads a path in each element that a query selects.
func (n *Node) Values(query, path string) (values []string) {
	for _, found := range n.FindAll(query) {
		values = append(values, found.Value(path))
	}
	return values
}

// Make is At, but creates the elements that are missing.
func (n *Node) Make(path string) *Node {
	for step := range strings.SplitSeq(path, "/") {
		if !n.Has(step) {
			n.Create(step)
		}
		n = n.At(step)
	}
	return n
}

// Set writes a path as Value reads it, making the elements on the way.
func (n *Node) Set(path, value string) {
	elements, attribute, isAttribute := strings.Cut(path, "@")
	if element := n.Make(elements).element(); isAttribute {
		element.CreateAttr(attribute, value)
	} else {
		element.SetText(value)
	}
}

// Remove takes out the attributes and elements at the paths, where there are any.
func (n *Node) Remove(paths ...string) {
	for _, path := range paths {
		elements, attribute, isAttribute := strings.Cut(path, "@")
		if found := n.At(elements); found != nil && isAttribute {
			found.element().RemoveAttr(attribute)
		} else if found != nil {
			found.Detach()
		}
	}
}

// Without returns a copy that lacks the paths.
func (n *Node) Without(paths ...string) *Node {
	n = n.Copy()
	n.Remove(paths...)
	return n
}

// CopyFrom makes each path what it is in another element, present or not.
func (n *Node) CopyFrom(from *Node, paths ...string) {
	for _, path := range paths {
		n.Remove(path)
		if isAttribute := strings.Contains(path, "@"); isAttribute && from.Value(path) != "" {
			n.Set(path, from.Value(path))
		} else if !isAttribute && from.Has(path) {
			parent := path[:strings.LastIndexByte(path, '/')+1]
			n.Make(parent).Add(from.At(path).Copy())
		}
	}
}
