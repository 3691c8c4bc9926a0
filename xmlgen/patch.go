package xmlgen

import (
	"slices"
)

// patchElement applies the difference between two renderings to the XML that libvirt stored.
// Whatever the renderings agree on stays as stored, so libvirt's additions and hand edits survive.
func patchElement(stored, before, after *node) {
	if sameTree(before, after) {
		return
	}
	had, has := attributesOf(before), attributesOf(after)
	for name := range had {
		if _, kept := has[name]; !kept {
			stored.RemoveAttr(name)
		}
	}
	for _, attribute := range after.Attr {
		if old, existed := had[attribute.FullKey()]; !isDeclaration(attribute) && (!existed || old != attribute.Value) {
			stored.CreateAttr(attribute.FullKey(), attribute.Value)
		}
	}
	patchQuantity(stored, before, after)

	var kinds []string
	for _, child := range append(before.ChildElements(), after.ChildElements()...) {
		if kind := kindOf(child); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
			patchChildren(stored, kind, ruleFor(child), childrenOfKind(before, kind), childrenOfKind(after, kind))
		}
	}

	for _, dependency := range ruleFor(after).dependencies {
		if slices.ContainsFunc(dependency.on, func(path string) bool { return !sameAt(before, after, path) }) {
			for _, path := range dependency.paths {
				copyAt(stored, after, path)
			}
		}
	}
}

// patchChildren patches the children of one kind.
func patchChildren(parent *node, kind string, rule elementRule, before, after []*node) {
	if slices.EqualFunc(before, after, sameTree) {
		return
	}
	stored := childrenOfKind(parent, kind)
	if rule.sequence != unordered {
		replaceSequence(parent, rule, stored, before, after)
		return
	}

	inStored := pair(before, stored, rule.storedTests()...)
	inAfter := pair(before, after, rule.renderedTests()...)
	for i, old := range before {
		switch s, a := inStored[i], inAfter[i]; {
		case s >= 0 && a >= 0:
			patchElement(stored[s], old, after[a])
		case s >= 0:
			parent.RemoveChild(stored[s])
		case a >= 0 && !sameTree(old, after[a]):
			// It was never applied, or was removed by hand; being edited, it is wanted now.
			inAfter[i] = -1
		}
	}

	// libvirt may have made a new element by default, or an interrupted update may have added it already.
	added, unclaimed := unpaired(after, inAfter), unpaired(stored, inStored)
	for i, s := range pair(added, unclaimed, rule.addedTests()...) {
		if s < 0 {
			insertAfterKind(parent, kind, portable(added[i]))
			continue
		}
		blank := portable(added[i])
		blank.Attr, blank.Child = slices.DeleteFunc(blank.Attr, isNotDeclaration), nil
		if !within(added[i], unclaimed[s]) {
			patchElement(unclaimed[s], blank, added[i])
		}
	}
}

func replaceSequence(parent *node, rule elementRule, stored, before, after []*node) {
	ours := pair(before, stored, within)
	// An interrupted update leaves the new items in place of the old.
	if applied := pair(after, stored, within); !slices.Contains(applied, -1) && (len(after) > len(before) || slices.Contains(ours, -1)) {
		ours = append(ours, applied...)
	}
	for s, element := range stored {
		if rule.sequence == ownedSequence || slices.Contains(ours, s) {
			parent.RemoveChild(element)
		}
	}
	for _, element := range after {
		parent.AddChild(portable(element))
	}
}

func insertAfterKind(parent *node, kind string, element *node) {
	if siblings := childrenOfKind(parent, kind); len(siblings) > 0 {
		parent.InsertChildAt(siblings[len(siblings)-1].Index()+1, element)
		return
	}
	parent.AddChild(element)
}
