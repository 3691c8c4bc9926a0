package report

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestRedact(t *testing.T) {
	const long, short = "?expires=1700000000&signature=0123456789abcdef", "?k=v"
	for text, want := range map[string]string{
		"cannot open http://h/a" + long + ": 403":  "cannot open http://h/a[redacted]: 403",
		"ure=0123456789abcdef: 403":                "[redacted]: 403",
		"cannot open http://h/a?expires=170000000": "cannot open http://h/a[redacted]",
		"http://h/a?k=v and http://h/b?k=v":        "http://h/a[redacted] and http://h/b[redacted]",
		"the signature expires, k=v":               "the signature expires, k=v",
	} {
		if got := Redact(errors.New(text), long, short).Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if err := Redact(fmt.Errorf("%s: %w", long, context.Canceled), long); !errors.Is(err, context.Canceled) || Redact(nil, long) != nil {
		t.Error("redacting changed what the error is")
	}
}
