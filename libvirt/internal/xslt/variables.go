package xslt

import "slices"

// A variable is a value in scope, linked to those declared before it.
type variable struct {
	name  expandedName
	value value
	outer *variable
}

func (v *variable) find(wanted expandedName) *variable {
	for v != nil && v.name != wanted {
		v = v.outer
	}
	return v
}

func (c *compiler) declaration(element *node) declaration {
	c.enter(element, "name", "select")
	d := declaration{name: c.name("name"), value: constant("")}
	source, selects := element.attribute("select")
	switch body := content(element); {
	case selects && len(body) > 0:
		unsupportedf("%s with both select and content", element.name)
	case selects:
		d.value = c.expression(source)
	case len(body) > 0:
		build := c.sequence(body)
		d.value = func(f focus) value { return f.fragment(build) }
	}
	return d
}

// local compiles a declaration, and puts it in scope for the rest of its sequence.
func (c *compiler) local(element *node) declaration {
	d := c.declaration(element)
	if slices.Contains(c.locals, d.name) {
		c.at = element
		failf("$%s is declared twice in one template", d.name.local)
	}
	c.locals = append(c.locals, d.name)
	return d
}

func (c *compiler) reference(written string) expression {
	wanted := c.at.resolve(written, attributeNode).expandedName
	if slices.Contains(c.locals, wanted) {
		return func(f focus) value { return f.variables.find(wanted).value }
	}
	global := c.globals[wanted]
	if global == nil {
		failf("$%s is not declared", written)
	}
	return func(f focus) value { return f.global(global) }
}

// global evaluates a top-level variable at its first use.
func (r *run) global(d *declaration) value {
	result, begun := r.globalValues[d]
	if begun && result == nil {
		failf("$%s is defined by itself", d.name.local)
	}
	if !begun {
		r.globalValues[d] = nil
		r.descend()
		result = d.value(r.start())
		r.depth--
		r.globalValues[d] = result
	}
	return result
}

// arguments compiles the xsl:with-param children of a call.
func (c *compiler) arguments(call *node, alsoValid ...string) func(focus) *variable {
	var declarations []declaration
	for _, child := range c.elements(call) {
		if !child.isXSL("with-param") {
			c.reject(child, alsoValid...)
		}
		declarations = append(declarations, c.declaration(child))
	}
	return func(f focus) (arguments *variable) {
		f.spend(len(declarations))
		for _, d := range declarations {
			arguments = &variable{d.name, d.value(f), arguments}
		}
		return arguments
	}
}
