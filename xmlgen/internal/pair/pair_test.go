package pair

import (
	"slices"
	"strings"
	"testing"
)

func TestStrongerTestsChooseFirst(t *testing.T) {
	first := ByKey(func(s string) string { return strings.TrimSpace(s[:1]) })
	for _, c := range []struct {
		as, bs   []string
		partners []int
		rest     []string
	}{
		{[]string{"a1", "a2"}, []string{"a2", "a3"}, []int{1, 0}, nil},
		{[]string{"a1", "a1"}, []string{"b1", "a1"}, []int{1, -1}, []string{"b1"}},
		{[]string{" 1"}, []string{" 2"}, []int{-1}, []string{" 2"}},
	} {
		partners := Match(c.as, c.bs, Equal, first)
		if rest := Unmatched(c.bs, partners); !slices.Equal(partners, c.partners) || !slices.Equal(rest, c.rest) {
			t.Errorf("%q and %q pair as %v, leaving %q", c.as, c.bs, partners, rest)
		}
	}
}
