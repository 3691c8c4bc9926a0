package xmltree

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// Same compares meaning: prefixes, indentation and the order of unlike elements do not count.
func (n *Node) Same(other *Node) bool {
	if n == nil || other == nil {
		return n == other
	}
	return n.Canonical() == other.Canonical()
}

// Canonical is a text that is equal for elements that are the Same.
func (n *Node) Canonical() string {
	children := n.Children()
	slices.SortStableFunc(children, func(a, b *Node) int { return strings.Compare(a.Kind(), b.Kind()) })
	var text strings.Builder
	fmt.Fprintf(&text, "<%s %q %q", n.Kind(), n.Attributes(), n.Text())
	for _, child := range children {
		text.WriteString(child.Canonical())
	}
	return text.String() + ">"
}

// SameAt reports whether two elements agree at all the paths.
func (n *Node) SameAt(other *Node, paths ...string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		if strings.Contains(path, "@") {
			return n.Value(path) != other.Value(path)
		}
		return !n.At(path).Same(other.At(path))
	})
}

// Within reports whether whole has all that the element has, as a stored copy with its defaults filled in does.
func (n *Node) Within(whole *Node) bool {
	if n.Kind() != whole.Kind() || n.Text() != "" && n.Text() != whole.Text() {
		return false
	}
	has := whole.Attributes()
	for name, value := range n.Attributes() {
		if has[name] != value {
			return false
		}
	}
	return !slices.Contains(pair.Match(n.Children(), whole.Children(), (*Node).Within), -1)
}
