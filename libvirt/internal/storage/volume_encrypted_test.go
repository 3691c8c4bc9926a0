package storage

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheckBase(t *testing.T) {
	for _, c := range []struct {
		base, own        string
		clone, otherHost bool
		refusal          string
	}{
		{base: "", own: "a"},
		{base: "a", own: "a", refusal: "cannot be the base of an overlay"},
		{base: "a", own: "", clone: true, refusal: "its copy would not be"},
		{base: "a", own: "b", clone: true},
		{base: "a", own: "a", clone: true, otherHost: true},
		{base: "a", own: UnknownSecret, clone: true, otherHost: true},
		{base: "a", own: "b", clone: true, otherHost: true, refusal: "keeps the encryption of its original"},
		{base: "", own: "b", clone: true, otherHost: true, refusal: "keeps the encryption of its original"},
	} {
		err := VolumeSpec{Secret: c.own, Clone: c.clone}.CheckBase("/base", c.base, c.otherHost)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
