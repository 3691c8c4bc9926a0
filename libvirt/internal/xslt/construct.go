package xslt

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var valueTemplatePart = regexp.MustCompile(`^(?:\{\{|\}\}|[^{}]+|\{(?:"[^"]*"|'[^']*'|[^}"'])*\})`)

// valueTemplate compiles an attribute's text with {expressions} in it.
func (c *compiler) valueTemplate(source string) func(focus) string {
	var parts []expression
	for rest := source; rest != ""; {
		part := valueTemplatePart.FindString(rest)
		switch {
		case part == "":
			failf("an attribute has an unmatched brace; write {{ or }} for the brace itself")
		case part == "{{" || part == "}}":
			parts = append(parts, constant(part[1:]))
		case part[0] == '{':
			parts = append(parts, c.expression(unquote(part)))
		default:
			parts = append(parts, constant(part))
		}
		rest = rest[len(part):]
	}
	return func(f focus) string {
		var text strings.Builder
		for _, part := range parts {
			text.WriteString(f.text(part(f)))
		}
		return text.String()
	}
}

func (c *compiler) literalElement(element *node) instruction {
	c.at = element
	var attributes []instruction
	for _, attribute := range element.attributes {
		if attribute.space != xslSpace {
			text := c.valueTemplate(attribute.value)
			attributes = append(attributes, func(f focus, out *node) { f.addAttribute(out, attribute.name, text(f)) })
		} else if attribute.local != "exclude-result-prefixes" {
			unsupportedf("the attribute %s", attribute.name)
		}
	}
	excluded := excludedSpaces(element)
	bindings := slices.DeleteFunc(element.inScope(), func(b binding) bool { return slices.Contains(excluded, b.space) })
	body := c.body(element)
	return func(f focus, out *node) {
		built := f.addElement(out, element.name, bindings)
		for _, add := range attributes {
			add(f, built)
		}
		body(f, built)
	}
}

// excludedSpaces lists the namespaces whose declarations a literal element does not take into the result.
func excludedSpaces(element *node) []string {
	excluded := []string{xslSpace}
	for _, ancestor := range ancestry(element) {
		key := expandedName{xslSpace, "exclude-result-prefixes"}
		if ancestor.space == xslSpace {
			key.space = ""
		}
		if prefixes := ancestor.findAttribute(key); prefixes != nil {
			for _, b := range ancestor.inScope() {
				if slices.Contains(fields(prefixes.value), cmp.Or(b.prefix, "#default")) {
					excluded = append(excluded, b.space)
				}
			}
		}
	}
	return excluded
}

// computedName compiles the name and namespace attributes of xsl:element or xsl:attribute.
func (c *compiler) computedName(element *node, kind nodeKind) func(focus) name {
	c.enter(element, "name", "namespace")
	spaceSource, hasSpace := element.attribute("namespace")
	expand := func(text, space string) name {
		if text == "xmlns" && kind == attributeNode || strings.HasPrefix(text, "xmlns:") {
			failf("%s cannot make a namespace declaration; declare the prefix on xsl:stylesheet, and use it in a name", element.name)
		}
		if !hasSpace {
			return element.resolve(text, kind)
		}
		expanded := splitName(text)
		expanded.space = space
		if space == xmlSpace {
			expanded.prefix = "xml"
		} else if space == "" || expanded.prefix == "xml" {
			expanded.prefix = ""
		}
		return expanded
	}
	if source := c.required("name"); !strings.Contains(source+spaceSource, "{") {
		fixed := expand(source, spaceSource)
		return func(focus) name { return fixed }
	}
	text, space := c.valueTemplate(c.required("name")), c.valueTemplate(spaceSource)
	return func(f focus) name { return expand(text(f), space(f)) }
}

func (c *compiler) element(element *node) instruction {
	named := c.computedName(element, elementNode)
	body := c.body(element)
	return func(f focus, out *node) { body(f, f.addElement(out, named(f), nil)) }
}

func (c *compiler) attribute(element *node) instruction {
	named := c.computedName(element, attributeNode)
	body := c.body(element)
	return func(f focus, out *node) { f.addAttribute(out, named(f), f.text(f.fragment(body))) }
}

func (c *compiler) comment(element *node) instruction {
	c.enter(element)
	body := c.body(element)
	return func(f focus, out *node) {
		text := f.text(f.fragment(body))
		if strings.Contains(text+"-", "--") {
			failf("a comment cannot hold -- or end in -")
		}
		f.addCopy(out, &node{kind: commentNode, value: text})
	}
}

func (c *compiler) text(element *node) instruction {
	c.enter(element)
	var text strings.Builder
	for _, child := range element.children {
		if child.kind == elementNode {
			c.reject(child)
		} else if child.kind == textNode {
			text.WriteString(child.value)
		}
	}
	return func(f focus, out *node) { f.addText(out, text.String()) }
}

func (c *compiler) copy(element *node) instruction {
	c.enter(element)
	body := c.body(element)
	return func(f focus, out *node) {
		if copied := f.addCopy(out, f.node); copied != nil {
			body(f, copied)
		}
	}
}
