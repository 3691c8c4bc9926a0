//go:build !linux && !darwin && !freebsd

package image

import "os"

// nextData knows of no holes here. They are found by reading them.
func nextData(_ *os.File, offset, _ int64) int64 { return offset }
