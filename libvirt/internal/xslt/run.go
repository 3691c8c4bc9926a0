package xslt

import (
	"context"
	"fmt"
	"slices"
)

// The limits are far above what a definition needs: libvirt itself takes at most 4 MiB of XML.
const (
	maxDepth   = 3000
	maxNesting = 256
	maxOutput  = 16 << 20
	maxSteps   = 10_000_000
	// bytesPerStep makes handling text count as work, which also bounds the memory it takes.
	bytesPerStep = 4
)

var errOutputLimit = fmt.Errorf("the output passed the limit of %d MiB; look for a template that repeats itself", maxOutput>>20)

// A run is one transformation.
type run struct {
	*sheet
	interrupted  func() error
	source       *node
	globalValues map[*declaration]value

	line, depth, steps, output int
}

// A focus is where an expression is evaluated.
type focus struct {
	*run
	// current differs from node inside a predicate.
	node, current  *node
	position, size int
	variables      *variable
}

func (*sheet) check() error { return nil }

func (s *sheet) transform(ctx context.Context, source *node) (*node, error) {
	s.stripSpace(source)
	r := &run{sheet: s, interrupted: ctx.Err, source: source, globalValues: map[*declaration]value{}, line: 1}
	result := new(node)
	err := catch(func() { r.start().apply(nodeSet{source}, expandedName{}, nil, result) })
	return result, atLine(r.line, err)
}

func (s *sheet) stripSpace(source *node) {
	source.walk(func(n *node) {
		if i := slices.IndexFunc(s.spaceRules, func(r spaceRule) bool { return r.passes(n) }); i >= 0 && s.spaceRules[i].strip {
			n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.kind == textNode && isSpace(child.value) })
		}
	})
}

func (r *run) start() focus {
	return focus{run: r, node: r.source, current: r.source, position: 1, size: 1}
}

func (r *run) spend(steps int) {
	if r.steps += steps; r.steps > maxSteps {
		failf("the work passed the limit of %d million steps; look for a template or loop that repeats itself", maxSteps/1_000_000)
	}
}

func (r *run) descend() {
	if r.depth++; r.depth > maxDepth {
		failf("templates passed the limit of %d nested levels; look for one that calls or applies itself without end", maxDepth)
	}
	if err := r.interrupted(); err != nil {
		panic(abort{err})
	}
}

func (f focus) each(nodes nodeSet, visit func(focus)) {
	f.spend(len(nodes))
	for i, n := range nodes {
		f.node, f.current, f.position, f.size = n, n, i+1, len(nodes)
		visit(f)
	}
}

// apply runs the winning template for each node, or the built-in one.
func (f focus) apply(nodes nodeSet, mode expandedName, arguments *variable, out *node) {
	rules := f.rules[mode]
	f.each(nodes, func(f focus) {
		switch i := slices.IndexFunc(rules, func(r rule) bool { return r.matches(f, f.node) }); {
		case i >= 0:
			rules[i].call(f, arguments, out)
		case f.node.kind == textNode || f.node.kind == attributeNode:
			f.addText(out, f.node.value)
		default:
			// As in libxslt, the built-in template passes arguments on.
			f.descend()
			f.apply(f.node.children, mode, arguments, out)
			f.depth--
		}
	})
}

func (t *template) call(f focus, arguments *variable, out *node) {
	f.variables = nil
	f.spend(len(t.params))
	for _, param := range t.params {
		if given := arguments.find(param.name); given != nil {
			f.variables = &variable{param.name, given.value, f.variables}
		} else {
			f.variables = &variable{param.name, param.value(f), f.variables}
		}
	}
	t.body(f, out)
}
