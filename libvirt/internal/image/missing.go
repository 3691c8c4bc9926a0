package image

import (
	"errors"
	"io/fs"
	"os"
)

// MissingFile returns the source's path if it is a local file that does not exist.
func (s Source) MissingFile() string {
	where, _ := parseLocation(s.Location)
	if _, err := os.Stat(where.file); errors.Is(err, fs.ErrNotExist) {
		return where.file
	}
	return ""
}
