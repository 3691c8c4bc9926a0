package xslt

import (
	"cmp"
	"slices"
	"strings"
)

// A step is one part of a location path.
type step struct {
	axis       string
	test       nodeTest
	predicates []expression
}

type nodeTest struct {
	passes func(*node) bool
	// priority is that of a template whose pattern is only this test.
	priority float64
}

func kindTest(kind nodeKind) nodeTest {
	return nodeTest{func(n *node) bool { return n.kind == kind }, -0.5}
}

var (
	anyNode   = nodeTest{func(*node) bool { return true }, -0.5}
	nodeTypes = map[string]nodeTest{
		"node": anyNode, "text": kindTest(textNode), "comment": kindTest(commentNode), "processing-instruction": kindTest(instructionNode),
	}
)

// nameTest compiles *, prefix:* or a name, as written at an element of the stylesheet.
func nameTest(at *node, text string, kind nodeKind) nodeTest {
	if text == "*" {
		return kindTest(kind)
	}
	if prefix, wildcard := strings.CutSuffix(text, ":*"); wildcard {
		space := at.lookup(prefix)
		return nodeTest{func(n *node) bool { return n.kind == kind && n.space == space }, -0.25}
	}
	wanted := at.resolve(text, attributeNode).expandedName
	return nodeTest{func(n *node) bool { return n.kind == kind && n.expandedName == wanted }, 0}
}

func principalKind(axis string) nodeKind {
	switch axis {
	case "attribute":
		return attributeNode
	case "namespace":
		return namespaceNode
	}
	return elementNode
}

// anyDepth is the axis that // stands for.
const anyDepth = "descendant-or-self"

// axes list nodes nearest first. Callers must not change the lists.
var axes = map[string]func(*node) nodeSet{
	"self":              func(n *node) nodeSet { return nodeSet{n} },
	"child":             func(n *node) nodeSet { return n.children },
	"attribute":         func(n *node) nodeSet { return n.attributes },
	"namespace":         namespaces,
	"parent":            func(n *node) nodeSet { return ancestry(n.parent)[:min(1, len(ancestry(n.parent)))] },
	"ancestor":          func(n *node) nodeSet { return ancestry(n.parent) },
	"ancestor-or-self":  ancestry,
	"descendant":        func(n *node) nodeSet { return subtree(n)[1:] },
	anyDepth:            subtree,
	"following-sibling": followingSiblings,
	"preceding-sibling": precedingSiblings,
	"following":         func(n *node) nodeSet { return beside(n, followingSiblings, subtree) },
	"preceding": func(n *node) nodeSet {
		return beside(n, precedingSiblings, func(sibling *node) nodeSet { return reversed(subtree(sibling)) })
	},
}

func ancestry(n *node) (nodes nodeSet) {
	for ; n != nil; n = n.parent {
		nodes = append(nodes, n)
	}
	return nodes
}

func subtree(n *node) (nodes nodeSet) {
	n.walk(func(descendant *node) { nodes = append(nodes, descendant) })
	return nodes
}

func reversed(nodes nodeSet) nodeSet {
	nodes = slices.Clone(nodes)
	slices.Reverse(nodes)
	return nodes
}

func (n *node) isChild() bool {
	return n.parent != nil && n.kind != attributeNode && n.kind != namespaceNode
}

func siblings(n *node) (before, after nodeSet) {
	if !n.isChild() {
		return nil, nil
	}
	i, _ := slices.BinarySearchFunc(n.parent.children, n, documentOrder)
	return n.parent.children[:i], n.parent.children[i+1:]
}

func followingSiblings(n *node) nodeSet {
	_, after := siblings(n)
	return after
}

func precedingSiblings(n *node) nodeSet {
	before, _ := siblings(n)
	return reversed(before)
}

// beside expands the siblings, on one side, of the node and of each ancestor.
func beside(n *node, side, expand func(*node) nodeSet) (nodes nodeSet) {
	for _, ancestor := range ancestry(n) {
		for _, sibling := range side(ancestor) {
			nodes = append(nodes, expand(sibling)...)
		}
	}
	return nodes
}

func namespaces(n *node) (nodes nodeSet) {
	if n.kind != elementNode {
		return nil
	}
	for _, b := range append(n.inScope(), binding{"xml", xmlSpace}) {
		if b.space != "" {
			nodes = append(nodes, &node{kind: namespaceNode, name: plainName(b.prefix), value: b.space, parent: n, order: n.order + 1})
		}
	}
	return nodes
}

// documentOrder puts an element's namespace nodes, which share a place, in the order of their prefixes.
func documentOrder(a, b *node) int {
	if a.order != b.order {
		return cmp.Compare(a.order, b.order)
	}
	return cmp.Compare(a.local, b.local)
}

// inOrder sorts nodes in place, and drops repeats.
func (r *run) inOrder(nodes nodeSet) nodeSet {
	r.spend(len(nodes))
	slices.SortStableFunc(nodes, documentOrder)
	return slices.CompactFunc(nodes, func(a, b *node) bool { return a.parent == b.parent && documentOrder(a, b) == 0 })
}

func (f focus) follow(nodes nodeSet, steps []step) nodeSet {
	for _, s := range steps {
		var reached nodeSet
		for _, n := range nodes {
			reached = append(reached, f.take(n, s)...)
		}
		nodes = f.inOrder(reached)
	}
	return nodes
}

func (f focus) take(from *node, s step) (nodes nodeSet) {
	candidates := axes[s.axis](from)
	f.spend(1 + len(candidates))
	for _, n := range candidates {
		if s.test.passes(n) {
			nodes = append(nodes, n)
		}
	}
	return f.filter(nodes, s.predicates)
}

func (f focus) filter(nodes nodeSet, predicates []expression) nodeSet {
	for _, predicate := range predicates {
		f.spend(1 + len(nodes))
		var kept nodeSet
		for i, n := range nodes {
			f.node, f.position, f.size = n, i+1, len(nodes)
			result := predicate(f)
			if position, isNumber := result.(float64); isNumber {
				result = position == float64(i+1)
			}
			if truth(result) {
				kept = append(kept, n)
			}
		}
		nodes = kept
	}
	return nodes
}
