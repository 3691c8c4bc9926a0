package xmlgen

import (
	"slices"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// valueOf reads an absent block as an empty one.
func valueOf[T any](block *T) (value T) {
	if block != nil {
		value = *block
	}
	return value
}

// unless reads a default as unset.
func unless[T comparable](value, usual T) (result T) {
	if value != usual {
		result = value
	}
	return result
}

// mapped converts each item. It returns nil for none.
func mapped[A, B any](items []A, convert func(A) B) (converted []B) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// firstOf returns the first item that passes the test, or the zero value.
func firstOf[T any](items []T, test func(T) bool) (first T) {
	if at := slices.IndexFunc(items, test); at >= 0 {
		first = items[at]
	}
	return first
}

// without removes each of others from items once.
func without[T comparable](items, others []T) []T {
	return pair.Unmatched(items, pair.Match(others, items, pair.Equal))
}

func sameItems[T comparable](a, b []T) bool { return len(a) == len(b) && len(without(a, b)) == 0 }

// blockOf reads an empty block as an absent one.
func blockOf[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
