package xmltree

import (
	"slices"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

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
