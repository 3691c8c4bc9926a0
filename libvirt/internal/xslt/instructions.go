package xslt

import "slices"

// An instruction adds to out, the element or root being built.
type instruction func(f focus, out *node)

// sequence compiles the content of a template or instruction.
func (c *compiler) sequence(nodes []*node) instruction {
	type statement struct {
		line     int
		declares *declaration
		execute  instruction
	}
	outerScope := len(c.locals)
	statements := make([]statement, len(nodes))
	for i, n := range nodes {
		statements[i].line = max(n.line, n.parent.line)
		if n.isXSL("variable") {
			statements[i].declares = new(c.local(n))
		} else {
			statements[i].execute = c.instruction(n)
		}
	}
	c.locals = c.locals[:outerScope]

	return func(f focus, out *node) {
		f.descend()
		for _, s := range statements {
			f.line = s.line
			f.spend(1)
			if s.declares != nil {
				f.variables = &variable{s.declares.name, s.declares.value(f), f.variables}
			} else {
				s.execute(f, out)
			}
		}
		f.depth--
	}
}

func (c *compiler) body(element *node) instruction { return c.sequence(content(element)) }

func (c *compiler) instruction(n *node) instruction {
	if n.kind == textNode {
		return func(f focus, out *node) { f.addText(out, n.value) }
	}
	if n.space != xslSpace {
		return c.literalElement(n)
	}
	switch n.local {
	case "apply-templates":
		return c.applyTemplates(n)
	case "call-template":
		return c.callTemplate(n)
	case "for-each":
		return c.forEach(n)
	case "if":
		return choice(c.when(n))
	case "choose":
		return c.choose(n)
	case "copy":
		return c.copy(n)
	case "copy-of":
		selected := c.selection(n)
		return func(f focus, out *node) { f.addCopies(out, selected(f)) }
	case "value-of":
		selected := c.selection(n)
		return func(f focus, out *node) { f.addText(out, f.text(selected(f))) }
	case "text":
		return c.text(n)
	case "element":
		return c.element(n)
	case "attribute":
		return c.attribute(n)
	case "comment":
		return c.comment(n)
	}
	c.reject(n, "sort", "number", "message", "processing-instruction", "apply-imports", "fallback")
	return nil
}

// selection compiles the select attribute of an instruction that has no content.
func (c *compiler) selection(element *node) expression {
	c.enter(element, "select")
	if len(content(element)) > 0 {
		unsupportedf("content in %s", element.name)
	}
	return c.expression(c.required("select"))
}

func (c *compiler) applyTemplates(element *node) instruction {
	c.enter(element, "select", "mode")
	source, ok := element.attribute("select")
	if !ok {
		source = "node()"
	}
	selected, mode := c.expression(source), c.mode()
	arguments := c.arguments(element, "sort")
	return func(f focus, out *node) { f.apply(nodesOf(selected(f)), mode, arguments(f), out) }
}

func (c *compiler) callTemplate(element *node) instruction {
	c.enter(element, "name")
	called := c.named[c.name("name")]
	if called == nil {
		failf("no template is named %q", c.required("name"))
	}
	arguments := c.arguments(element)
	return func(f focus, out *node) { called.call(f, arguments(f), out) }
}

func (c *compiler) forEach(element *node) instruction {
	c.enter(element, "select")
	selected := c.expression(c.required("select"))
	body := c.body(element)
	return func(f focus, out *node) {
		f.each(nodesOf(selected(f)), func(f focus) { body(f, out) })
	}
}

type branch struct {
	test expression
	body instruction
}

func (c *compiler) when(element *node) branch {
	c.enter(element, "test")
	test := c.expression(c.required("test"))
	return branch{test, c.body(element)}
}

func (c *compiler) choose(element *node) instruction {
	c.enter(element)
	var branches []branch
	children := c.elements(element)
	if len(children) == 0 {
		failf("%s needs an xsl:when", element.name)
	}
	for i, child := range children {
		switch {
		case child.isXSL("when"):
			branches = append(branches, c.when(child))
		case child.isXSL("otherwise") && i > 0 && i == len(children)-1:
			c.enter(child)
			branches = append(branches, branch{constant(true), c.body(child)})
		default:
			c.reject(child)
		}
	}
	return choice(branches...)
}

func choice(branches ...branch) instruction {
	return func(f focus, out *node) {
		f.spend(len(branches))
		if i := slices.IndexFunc(branches, func(b branch) bool { return truth(b.test(f)) }); i >= 0 {
			branches[i].body(f, out)
		}
	}
}
