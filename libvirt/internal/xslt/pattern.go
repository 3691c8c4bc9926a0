package xslt

import "slices"

// A pattern is one alternative of a template's match attribute.
type pattern struct {
	absolute bool
	steps    []step
}

func (c *compiler) patterns(source string) (alternatives []pattern) {
	p := c.newParser(source)
	for len(alternatives) == 0 || p.accept("|") {
		if called := p.peek(0).text; p.seesCall() && (called == "id" || called == "key") {
			unsupportedf("the function %s()", called)
		}
		absolute, steps := p.locationPath()
		for i, s := range steps {
			isGap := s.axis == anyDepth && len(s.predicates) == 0 && i < len(steps)-1
			if s.axis != "child" && s.axis != "attribute" && !isGap {
				failf("the pattern %.200q uses the %s axis, which a pattern allows only in [predicates]", source, s.axis)
			}
		}
		alternatives = append(alternatives, pattern{absolute, steps})
	}
	p.end()
	return alternatives
}

func (p pattern) defaultPriority() float64 {
	if !p.absolute && len(p.steps) == 1 && len(p.steps[0].predicates) == 0 {
		return p.steps[0].test.priority
	}
	return 0.5
}

// matches works from the last step back, through the node's ancestors.
func (p pattern) matches(f focus, n *node) bool {
	f.spend(1)
	if len(p.steps) == 0 {
		return !p.absolute || n.kind == rootNode
	}
	last, outer := p.steps[len(p.steps)-1], pattern{p.absolute, p.steps[:len(p.steps)-1]}
	if last.axis == anyDepth {
		return slices.ContainsFunc(ancestry(n), func(ancestor *node) bool { return outer.matches(f, ancestor) })
	}
	onAxis := last.axis == "attribute" && n.kind == attributeNode || last.axis == "child" && n.isChild()
	return onAxis && last.test.passes(n) && outer.matches(f, n.parent) &&
		(len(last.predicates) == 0 || slices.Contains(f.take(n.parent, last), n))
}
