package xmltree

import (
	"slices"

	"github.com/beevik/etree"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// A Dialect is what a patch needs to know of one family of documents.
type Dialect struct {
	RuleFor func(*Node) Rule
	// WithinRespelt is Within that allows for values which the store spells its own way.
	WithinRespelt func(part, whole *Node) bool
	// AfterValues runs on each changed element, once its attributes and text are patched.
	AfterValues func(stored, before, after *Node)
}

// Patch applies the difference between two renderings to the XML that was stored.
// Whatever the renderings agree on stays as stored, so the store's additions and hand edits survive.
func (d Dialect) Patch(stored, before, after *Node) {
	if before.Same(after) {
		return
	}
	patchValues(stored, before, after)
	d.AfterValues(stored, before, after)

	var kinds []string
	for _, child := range append(before.Children(), after.Children()...) {
		if kind := child.Kind(); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
			d.patchChildren(stored, kind, d.RuleFor(child), before.ChildrenOfKind(kind), after.ChildrenOfKind(kind))
		}
	}

	for _, dependency := range d.RuleFor(after).Dependencies {
		if !before.SameAt(after, dependency.On...) {
			stored.CopyFrom(after, dependency.Paths...)
		}
	}
}

func patchValues(stored, before, after *Node) {
	had, has := before.Attributes(), after.Attributes()
	for name := range had {
		if _, kept := has[name]; !kept {
			stored.Remove("@" + name)
		}
	}
	for _, attribute := range after.Attr {
		if old, existed := had[attribute.FullKey()]; !isDeclaration(attribute) && (!existed || old != attribute.Value) {
			stored.Set("@"+attribute.FullKey(), attribute.Value)
		}
	}
	if before.Text() != after.Text() {
		stored.Set("", after.Text())
	}
}

func (d Dialect) patchChildren(parent *Node, kind string, rule Rule, before, after []*Node) {
	if slices.EqualFunc(before, after, (*Node).Same) {
		return
	}
	stored := parent.ChildrenOfKind(kind)
	if rule.Sequence != unordered {
		replaceSequence(parent, rule, stored, before, after)
		return
	}

	inStored := pair.Match(before, stored, rule.storedTests(d.WithinRespelt)...)
	inAfter := pair.Match(before, after, rule.renderedTests()...)
	for i, old := range before {
		switch s, a := inStored[i], inAfter[i]; {
		case s >= 0 && a >= 0:
			d.Patch(stored[s], old, after[a])
		case s >= 0 && rule.Shared:
			d.takeOut(stored[s], old, rule)
		case s >= 0:
			stored[s].Detach()
		case a >= 0 && !old.Same(after[a]):
			// It was never applied, or was removed by hand; being edited, it is wanted now.
			inAfter[i] = -1
		}
	}

	// The store may have made a new element by default, or an interrupted update may have added it already.
	added, unclaimed := pair.Unmatched(after, inAfter), pair.Unmatched(stored, inStored)
	for i, s := range pair.Match(added, unclaimed, rule.addedTests(d.WithinRespelt)...) {
		if s < 0 {
			parent.addAfterKind(kind, added[i].Copy())
		} else if !added[i].Within(unclaimed[s]) {
			d.Patch(unclaimed[s], added[i].blank(), added[i])
		}
	}
}

// takeOut removes from a shared element what a rendering put there, and the element itself if that was all.
func (d Dialect) takeOut(stored, rendered *Node, rule Rule) {
	identity := stored.Copy()
	d.Patch(stored, rendered, rendered.blank())
	stored.Remove(rule.Identity...)
	stored.DetachIfEmpty()
	stored.CopyFrom(identity, rule.Identity...)
}

// blank returns an empty element of the same kind.
func (n *Node) blank() *Node {
	blank := n.Copy()
	blank.Attr = slices.DeleteFunc(blank.Attr, func(a etree.Attr) bool { return !isDeclaration(a) })
	blank.Child = nil
	return blank
}

func replaceSequence(parent *Node, rule Rule, stored, before, after []*Node) {
	ours, applied := pair.Match(before, stored, (*Node).Within), pair.Match(after, stored, (*Node).Within)
	// An interrupted update leaves the new items in place of the old.
	if !slices.Contains(applied, -1) && (len(after) > len(before) || slices.Contains(ours, -1)) {
		ours = append(ours, applied...)
	}
	for s, element := range stored {
		if rule.Sequence == OwnedSequence || slices.Contains(ours, s) {
			element.Detach()
		}
	}
	for _, element := range after {
		parent.Add(element.Copy())
	}
}

func (n *Node) addAfterKind(kind string, element *Node) {
	if siblings := n.ChildrenOfKind(kind); len(siblings) > 0 {
		siblings[len(siblings)-1].AddAfter(element)
	} else {
		n.Add(element)
	}
}

// A Rule tells Patch how to recognise and change one kind of element.
type Rule struct {
	// Repeats is set where siblings of one kind are different things.
	Repeats bool
	// Keys identify an element among its siblings, strongest first.
	Keys []func(*Node) string
	// WeakKeys identify an element that was edited, but prove nothing about one that is new.
	WeakKeys     []func(*Node) string
	Sequence     Sequence
	Dependencies []Dependency
	// Shared is set on an element that holds independent settings, so that those of others outlast ours.
	// Identity lists its attributes that are no setting.
	Shared   bool
	Identity []string
}

// A Sequence is a list whose order has meaning, and which is therefore rewritten whole.
type Sequence int

const (
	unordered Sequence = iota
	// OwnedSequence replaces every stored item.
	OwnedSequence
	// SharedSequence keeps stored items that no rendering put there.
	SharedSequence
)

// A Dependency names the Paths that the store derived from those in On, and which go stale when one of those changes.
type Dependency struct{ On, Paths []string }

type test = func(a, b *Node) bool

func keyTests(keys []func(*Node) string) (tests []test) {
	for _, key := range keys {
		tests = append(tests, pair.ByKey(key))
	}
	return tests
}

func (r Rule) editedTests() []test {
	if !r.Repeats {
		return []test{pair.InOrder[*Node]}
	}
	return keyTests(r.WeakKeys)
}

// renderedTests pair the old rendering with the new one.
func (r Rule) renderedTests() []test {
	return slices.Concat([]test{(*Node).Same}, keyTests(r.Keys), r.editedTests())
}

// storedTests pair the old rendering with the stored copy of it.
func (r Rule) storedTests(withinRespelt test) []test {
	return slices.Concat(keyTests(r.Keys), []test{(*Node).Same, (*Node).Within, withinRespelt}, r.editedTests())
}

// addedTests pair a new element with one that is there already.
func (r Rule) addedTests(withinRespelt test) []test {
	if !r.Repeats {
		return []test{(*Node).Within, pair.InOrder[*Node]}
	}
	return append(keyTests(r.Keys), (*Node).Within, withinRespelt)
}
