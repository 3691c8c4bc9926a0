//go:build linux || darwin || freebsd

package image

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// nextData returns where the hole at offset ends, which is offset itself if there is none.
func nextData(file *os.File, offset, length int64) int64 {
	next, err := file.Seek(offset, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO):
		// That is also the answer past the end of a file that has shrunk.
		if info, err := file.Stat(); err == nil && info.Size() == length {
			return length
		}
	case err == nil:
		return next
	}
	return offset
}
