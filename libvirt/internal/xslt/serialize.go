package xslt

import (
	"slices"
	"strconv"
	"strings"
)

var (
	escapeText      = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;")
	escapeAttribute = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;", "\n", "&#10;", "\t", "&#9;", `"`, "&quot;")
)

func serialize(n *node) string {
	var out strings.Builder
	write(&out, n, new(node))
	return out.String()
}

// write declares whatever namespaces the names need. scope holds the declarations written so far.
func write(out *strings.Builder, n, scope *node) {
	switch n.kind {
	case textNode:
		out.WriteString(escapeText.Replace(n.value))
	case commentNode:
		out.WriteString("<!--" + n.value + "-->")
	case instructionNode:
		out.WriteString("<?" + n.local + " " + n.value + "?>")
	case elementNode:
		scope = writeStartTag(out, n, scope)
		if len(n.children) == 0 {
			out.WriteString("/>")
			return
		}
		out.WriteString(">")
		defer out.WriteString("</" + n.name.String() + ">")
	}
	for _, child := range n.children {
		write(out, child, scope)
	}
}

func writeStartTag(out *strings.Builder, element, outer *node) (scope *node) {
	needed := []binding{{element.prefix, element.space}}
	for _, b := range element.bindings {
		if indexOfPrefix(needed, b.prefix) < 0 {
			needed = append(needed, b)
		}
	}
	var attributes strings.Builder
	for _, attribute := range element.attributes {
		key := attribute.name
		if key.space != "" && key.space != xmlSpace {
			key.prefix, needed = freePrefix(needed, binding{key.prefix, key.space})
		}
		writeAttribute(&attributes, key.String(), attribute.value)
	}

	out.WriteString("<" + element.name.String())
	inherited := outer.inScope()
	if indexOfPrefix(inherited, "") < 0 {
		inherited = append(inherited, binding{})
	}
	for _, b := range needed {
		if b.prefix != "xml" && !slices.Contains(inherited, b) {
			writeAttribute(out, strings.TrimSuffix("xmlns:"+b.prefix, ":"), b.space)
		}
	}
	out.WriteString(attributes.String())
	return &node{parent: outer, bindings: needed}
}

// freePrefix finds a prefix for an attribute's namespace, since its own may be missing or taken.
func freePrefix(bindings []binding, wanted binding) (string, []binding) {
	for n := 1; ; n++ {
		if wanted.prefix != "" {
			i := indexOfPrefix(bindings, wanted.prefix)
			if i < 0 {
				return wanted.prefix, append(bindings, wanted)
			}
			if bindings[i] == wanted {
				return wanted.prefix, bindings
			}
		}
		wanted.prefix = "ns_" + strconv.Itoa(n)
	}
}

func writeAttribute(out *strings.Builder, key, value string) {
	out.WriteString(" " + key + `="` + escapeAttribute.Replace(value) + `"`)
}
