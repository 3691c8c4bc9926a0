// Package bom reads text that an editor or PowerShell saved with a byte order mark.
package bom

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Strip returns plain UTF-8 for UTF-8 or UTF-16 that starts with a byte order mark, and any other text unchanged.
func Strip[T string | []byte](text T) T {
	// These decoders replace what is malformed, and never fail.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(text))
	return T(decoded)
}
