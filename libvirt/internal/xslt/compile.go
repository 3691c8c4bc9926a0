package xslt

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A sheet is a compiled stylesheet.
type sheet struct {
	// rules are by mode, the winning one first.
	rules   map[expandedName][]rule
	named   map[expandedName]*template
	globals map[expandedName]*declaration
	// spaceRules say which elements lose their blank text, the winning one first.
	spaceRules []spaceRule
}

type template struct {
	params []declaration
	body   instruction
}

type rule struct {
	pattern
	priority float64
	*template
}

type spaceRule struct {
	nodeTest
	strip bool
}

// A declaration is an xsl:variable, xsl:param or xsl:with-param.
type declaration struct {
	name  expandedName
	value expression
}

type compiler struct {
	*sheet
	// at is the element being compiled. Prefixes resolve there, and errors name its line.
	at     *node
	locals []expandedName
}

func compile(root *node) (*sheet, error) {
	c := &compiler{sheet: &sheet{
		rules: map[expandedName][]rule{}, named: map[expandedName]*template{}, globals: map[expandedName]*declaration{},
	}}
	c.at = root.children[slices.IndexFunc(root.children, func(n *node) bool { return n.kind == elementNode })]
	if err := catch(c.stylesheet); err != nil {
		return nil, atLine(c.at.line, err)
	}
	// Among equals, the last one written wins.
	for _, rules := range c.rules {
		slices.Reverse(rules)
		slices.SortStableFunc(rules, func(a, b rule) int { return cmp.Compare(b.priority, a.priority) })
	}
	slices.Reverse(c.spaceRules)
	slices.SortStableFunc(c.spaceRules, func(a, b spaceRule) int { return cmp.Compare(b.priority, a.priority) })
	return c.sheet, nil
}

func (c *compiler) stylesheet() {
	top := c.at
	if !top.isXSL("stylesheet") && !top.isXSL("transform") {
		if top.findAttribute(expandedName{xslSpace, "version"}) != nil {
			unsupportedf("a stylesheet without xsl:stylesheet")
		}
		failf("the root element must be xsl:stylesheet, with xmlns:xsl=%q", xslSpace)
	}
	c.enter(top, "version", "id", "exclude-result-prefixes")
	declarations := c.elements(top)
	for _, element := range declarations {
		c.registerName(element)
	}
	for _, element := range declarations {
		c.topLevel(element)
	}
}

// registerName runs first, since names may be used before they are declared.
func (c *compiler) registerName(element *node) {
	c.at = element
	_, named := element.attribute("name")
	switch {
	case element.isXSL("include") || element.isXSL("import"):
		unsupportedf("%s", element.name)
	case element.isXSL("variable") || element.isXSL("param"):
		register(c.globals, c.name("name"))
	case element.isXSL("template") && named:
		register(c.named, c.name("name"))
	}
}

func register[T any](known map[expandedName]*T, key expandedName) {
	if known[key] != nil {
		failf("%q is declared twice", key.local)
	}
	known[key] = new(T)
}

func (c *compiler) topLevel(element *node) {
	c.at, c.locals = element, nil
	switch {
	case element.space == "":
		failf("<%s> must be inside an xsl:template", element.name)
	case element.space != xslSpace:
		// The standard lets a stylesheet carry data in other namespaces.
	case element.local == "template":
		c.template(element)
	case element.local == "variable" || element.local == "param":
		global := c.declaration(element)
		*c.globals[global.name] = global
	case element.local == "output":
		// These change only how the result is spelled.
		c.enter(element, "method", "version", "encoding", "omit-xml-declaration", "standalone", "indent", "media-type", "cdata-section-elements")
		if method, ok := element.attribute("method"); ok && method != "xml" {
			unsupportedf("the output method %q", method)
		}
	case element.local == "strip-space" || element.local == "preserve-space":
		c.enter(element, "elements")
		for _, test := range fields(c.required("elements")) {
			c.spaceRules = append(c.spaceRules, spaceRule{nameTest(element, test, elementNode), element.local == "strip-space"})
		}
	default:
		c.reject(element, "key", "attribute-set", "decimal-format", "namespace-alias")
	}
}

// reject tells an XSLT element that is not built in from one that cannot stand here.
func (c *compiler) reject(element *node, validHere ...string) {
	c.at = element
	if element.space == xslSpace && slices.Contains(validHere, element.local) {
		unsupportedf("%s", element.name)
	}
	failf("XSLT 1.0 does not allow %s at this place in %s", element.name, element.parent.name)
}

func (c *compiler) template(element *node) {
	c.enter(element, "match", "name", "priority", "mode")
	t := new(template)
	_, named := element.attribute("name")
	if named {
		t = c.named[c.name("name")]
	}
	if match, ok := element.attribute("match"); ok {
		c.addRules(match, t)
	} else if !named {
		failf("%s needs a match or a name attribute", element.name)
	}
	body := content(element)
	for ; len(body) > 0 && body[0].isXSL("param"); body = body[1:] {
		t.params = append(t.params, c.local(body[0]))
	}
	t.body = c.sequence(body)
}

func (c *compiler) addRules(match string, t *template) {
	mode := c.mode()
	for _, p := range c.patterns(match) {
		priority := p.defaultPriority()
		if text, ok := c.at.attribute("priority"); ok {
			if priority = parseNumber(text); math.IsNaN(priority) {
				failf("the priority %q is not a number", text)
			}
		}
		c.rules[mode] = append(c.rules[mode], rule{p, priority, t})
	}
}

// enter makes the element current, and makes sure that none of its attributes goes unheeded.
func (c *compiler) enter(element *node, known ...string) {
	c.at = element
	for _, attribute := range element.attributes {
		isDefault := attribute.local == "disable-output-escaping" && attribute.value == "no"
		if attribute.space == "" && !slices.Contains(known, attribute.local) && !isDefault {
			unsupportedf("the attribute %s of %s", attribute.name, element.name)
		}
	}
}

func (c *compiler) required(attribute string) string {
	text, ok := c.at.attribute(attribute)
	if !ok {
		failf("%s needs a %s attribute", c.at.name, attribute)
	}
	return text
}

func (c *compiler) name(attribute string) expandedName {
	return c.at.resolve(strings.Trim(c.required(attribute), spaces), attributeNode).expandedName
}

func (c *compiler) mode() expandedName {
	if _, ok := c.at.attribute("mode"); ok {
		return c.name("mode")
	}
	return expandedName{}
}

// content returns the children that count: elements, and text that is not just layout.
func content(element *node) (children []*node) {
	for _, child := range element.children {
		if child.kind == elementNode || child.kind == textNode && (!isSpace(child.value) || preservesSpace(element)) {
			children = append(children, child)
		}
	}
	return children
}

func preservesSpace(element *node) bool {
	for _, ancestor := range ancestry(element) {
		if setting := ancestor.findAttribute(expandedName{xmlSpace, "space"}); setting != nil {
			return setting.value == "preserve"
		}
	}
	return false
}

// elements returns the children of an element that may hold no text.
func (c *compiler) elements(parent *node) (children []*node) {
	for _, child := range parent.children {
		if child.kind == elementNode {
			children = append(children, child)
		} else if child.kind == textNode && !isSpace(child.value) {
			c.at = parent
			failf("%s cannot hold text", parent.name)
		}
	}
	return children
}
