// Package pair finds which items of two lists stand for the same thing.
package pair

import "slices"

// Match pairs items one to one, trying each test over all unmatched items before the next test.
// It returns, for each of as, the index of its partner in bs, or -1.
func Match[A, B any](as []A, bs []B, tests ...func(A, B) bool) []int {
	partners := slices.Repeat([]int{-1}, len(as))
	taken := make([]bool, len(bs))
	for _, same := range tests {
		for i, a := range as {
			for j := 0; j < len(bs) && partners[i] < 0; j++ {
				if !taken[j] && same(a, bs[j]) {
					partners[i], taken[j] = j, true
				}
			}
		}
	}
	return partners
}

// Unmatched returns the items of bs that Match left over.
func Unmatched[B any](bs []B, partners []int) []B {
	var rest []B
	for j, b := range bs {
		if !slices.Contains(partners, j) {
			rest = append(rest, b)
		}
	}
	return rest
}

// InOrder is the last test of a pairing: what is left matches by position.
func InOrder[T any](T, T) bool { return true }

func Equal[T comparable](a, b T) bool { return a == b }

// ByKey matches items whose keys are equal and not empty.
func ByKey[T any](key func(T) string) func(a, b T) bool {
	return func(a, b T) bool { return key(a) != "" && key(a) == key(b) }
}
