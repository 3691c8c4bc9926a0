package xslt

import "slices"

// nodeCost is what a node counts towards maxOutput, besides its name and text.
const nodeCost = 32

func (r *run) produce(bytes int) {
	if r.output += nodeCost + bytes; r.output > maxOutput {
		panic(abort{errOutputLimit})
	}
}

func (r *run) addText(out *node, text string) {
	r.produce(len(text))
	if last := len(out.children) - 1; last >= 0 {
		// Joining copies the text so far.
		r.spend(len(out.children[last].value) / (16 * bytesPerStep))
	}
	out.addText(text)
}

func (r *run) addElement(out *node, named name, bindings []binding) *node {
	r.produce(len(named.prefix) + len(named.local) + len(named.space))
	for _, b := range bindings {
		r.produce(len(b.prefix) + len(b.space))
	}
	return out.add(&node{kind: elementNode, name: named, bindings: slices.Clip(bindings)})
}

func requireOpenTag(out *node, added string) {
	if out.kind != elementNode {
		failf("%s has no element to go on", added)
	}
	if len(out.children) > 0 {
		failf("%s comes after the content of <%s>; add attributes first", added, out.name)
	}
}

func (r *run) addAttribute(out *node, named name, text string) {
	requireOpenTag(out, "the attribute "+named.String())
	r.spend(len(out.attributes))
	r.produce(len(named.prefix) + len(named.local) + len(named.space) + len(text))
	out.setAttribute(named, text)
}

// addCopy copies a node without its attributes and children. It returns where those would go, or nil.
func (r *run) addCopy(out, original *node) *node {
	switch original.kind {
	case rootNode:
		return out
	case elementNode:
		return r.addElement(out, original.name, original.inScope())
	case attributeNode:
		r.addAttribute(out, original.name, original.value)
	case textNode:
		r.addText(out, original.value)
	case namespaceNode:
		requireOpenTag(out, "the namespace "+original.value)
		r.produce(len(original.value))
		out.bindings = append(out.bindings, binding{original.local, original.value})
	case commentNode, instructionNode:
		r.produce(len(original.local) + len(original.value))
		out.add(&node{kind: original.kind, name: original.name, value: original.value})
	}
	return nil
}

func (r *run) addCopies(out *node, v value) {
	switch v := v.(type) {
	case fragment:
		r.addCopies(out, nodeSet{v.root})
	case nodeSet:
		for _, original := range v {
			if copied := r.addCopy(out, original); copied != nil {
				r.descend()
				r.addCopies(copied, nodeSet(original.attributes))
				r.addCopies(copied, nodeSet(original.children))
				r.depth--
			}
		}
	default:
		r.addText(out, r.text(v))
	}
}

func (f focus) fragment(build instruction) fragment {
	root := new(node)
	build(f, root)
	return fragment{root}
}
