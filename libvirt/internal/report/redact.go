package report

import "strings"

// fragment is the length from which a piece of a secret is hidden. Messages repeat pieces where they are cut short.
const fragment = 12

type redacted struct {
	error
	text string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.error }

// Redact hides the secrets, and pieces of them, in an error's text. The error may be nil.
func Redact(err error, secrets ...string) error {
	if err == nil || len(secrets) == 0 {
		return err
	}
	text := err.Error()
	hidden := make([]bool, len(text))
	for _, secret := range secrets {
		size := min(fragment, len(secret))
		for i := 0; i+size <= len(text); i++ {
			if strings.Contains(secret, text[i:i+size]) {
				for j := range size {
					hidden[i+j] = true
				}
			}
		}
	}
	var shown strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			shown.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			shown.WriteString("[redacted]")
		}
	}
	return redacted{err, shown.String()}
}
