package acceptance

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
)

// A stackStep is the edits that go into one plan.
type stackStep struct {
	before, after *markedStack
	edits         []stackEdit
	interruption  *interruption
	// planArgs are for the step's first plan.
	planArgs []string
	// refusal is part of the error that must stop the step, which is then taken back.
	refusal string
	// reverts says that the next plan may have work too, as the snapshots guide describes.
	reverts bool
}

type stackEdit struct{ kind, subject string }

func (s *stackStep) String() string {
	var parts []string
	for _, edit := range s.edits {
		parts = append(parts, edit.kind+": "+edit.subject)
	}
	if s.interruption != nil {
		parts = append(parts, fmt.Sprintf("%s at write %d", s.interruption.name, s.interruption.atWrite))
	}
	if s.refusal != "" {
		parts = append(parts, "to be refused")
	}
	return strings.Join(parts, "; ")
}

func (s *stackStep) result() *markedStack {
	if s.refusal != "" {
		return s.before
	}
	return s.after
}

// mayErase reports whether an edit asked for the end of the volume.
func (s *stackStep) mayErase(name string) bool {
	return slices.ContainsFunc(s.before.volumes, func(v stackVolume) bool { return v.name() == name && !s.after.holds(v.content) })
}

// mayRemove reports whether the guest is destroyed, or gets a new name while one disk takes the place of another.
func (s *stackStep) mayRemove(guest string) bool {
	after, stays := s.after.find(guest)
	before, _ := s.before.find(guest)
	had, has := s.before.contentsOf(guest), s.after.contentsOf(guest)
	return !stays || before.version != after.version && !containsAll(had, has) && !containsAll(has, had)
}

// mayDrop reports whether an edit asked for the end of the store.
func (s *stackStep) mayDrop(at guestStore) bool {
	after, _ := s.after.find(at.guest)
	return s.mayRemove(at.guest) || !after.has(at.store)
}

// stackSteps depends on its arguments alone, and never on how an apply went.
func stackSteps(stack *markedStack, seed, edits int) iter.Seq[*stackStep] {
	return func(yield func(*stackStep) bool) {
		deck := editDeck{random: rand.New(rand.NewPCG(uint64(seed), 0))}
		for edits > 0 {
			step := deck.deal(stack, edits)
			stack, edits = step.result(), edits-len(step.edits)
			if !yield(step) {
				return
			}
		}
	}
}

// An editDeck deals each kind of edit once before it deals any again, so that a short run has them all.
type editDeck struct {
	random *rand.Rand
	cards  []editKind
}

// deal makes a step of at least one edit, and at most limit.
func (d *editDeck) deal(stack *markedStack, limit int) *stackStep {
	step := &stackStep{before: stack, after: stack.clone()}
	for size := min(limit, 1+d.random.IntN(4)); len(step.edits) < size; {
		kind, found := d.play(step)
		if !found && len(step.edits) == 0 {
			d.cards = slices.Clone(editKinds)
			d.random.Shuffle(len(d.cards), func(i, j int) { d.cards[i], d.cards[j] = d.cards[j], d.cards[i] })
		} else if !found || kind.place == lastInStep || kind.place == aloneInStep {
			break
		}
	}
	// A new guest would get its old snapshots anew, and may not be fit for them.
	step.after.snapshots = slices.DeleteFunc(step.after.snapshots, func(s stackSnapshot) bool {
		return step.mayRemove(s.guest) && slices.ContainsFunc(stack.snapshots, func(old stackSnapshot) bool { return old.name == s.name })
	})
	return step
}

// play takes the first card that applies, and adds it to the step.
func (d *editDeck) play(step *stackStep) (editKind, bool) {
	for i, kind := range d.cards {
		if kind.place == aloneInStep && (len(step.edits) > 0 || step.interruption != nil) {
			continue
		}
		if subject := kind.apply(stackEditor{step.after, step, d.random}); subject != "" {
			if kind.place != besideEdits {
				step.edits = append(step.edits, stackEdit{kind.name, subject})
			}
			d.cards = slices.Delete(d.cards, i, i+1)
			return kind, true
		}
	}
	return editKind{}, false
}
