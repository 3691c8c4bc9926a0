package bom

import (
	"strings"
	"testing"
)

func TestStrip(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "a": "a", "\xff": "\xff", "a\ufeff": "a\ufeff", "caf\xe9\r\n": "caf\xe9\r\n",
		"\ufeff": "", "\xff\xfe": "", "\ufeffcaf\xe9\r\n": "caf\xe9\r\n",
		"\xff\xfea\x00\r\x00\n\x00":                     "a\r\n",
		"\xfe\xff\x00\xe9\xd8\x3d\xde\x00":              "é\U0001f600",
		"\xff\xfe" + strings.Repeat("\xac\x20", 10_000): strings.Repeat("€", 10_000),
	} {
		if got := Strip(saved); got != want {
			t.Errorf("%.20q: got %.20q", saved, got)
		}
	}
}
