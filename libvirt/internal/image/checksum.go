package image

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"terraform-provider-libvirt/transport/bom"
)

// A digest is an expected hash, in lower-case hexadecimal. Its length tells the algorithm.
type digest string

var algorithms = map[int]string{2 * sha256.Size: "sha256", 2 * sha512.Size: "sha512"}

func (d digest) isSet() bool    { return d != "" }
func (d digest) String() string { return algorithms[len(d)] + ":" + string(d) }

func (d digest) newHash() hash.Hash {
	if len(d) == 2*sha512.Size {
		return sha512.New()
	}
	return sha256.New()
}

func hashName(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

var digestPattern = regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)

// parseChecksum returns a digest, or else the location of a list.
func parseChecksum(text string) (digest, location, error) {
	text = strings.TrimSpace(text)
	if lower := strings.ToLower(text); digestPattern.MatchString(lower) {
		return digest(lower[len("sha256:"):]), location{}, nil
	}
	if !schemePattern.MatchString(text) {
		return "", location{}, errors.New(`use "sha256:" and 64 hexadecimal digits, "sha512:" and 128, or the URL of a checksum list`)
	}
	list, err := parseLocation(text)
	return "", list, err
}

// CheckChecksum reports whether the text is a digest or the URL of a list.
func CheckChecksum(text string) error {
	_, _, err := parseChecksum(text)
	return err
}

// SameChecksum reports whether two texts spell one checksum.
func SameChecksum(a, b string) bool {
	first, _, _ := parseChecksum(a)
	second, _, _ := parseChecksum(b)
	return a == b || first.isSet() && first == second
}

const longestList = 4 << 20

func resolveChecksum(ctx context.Context, text string, image location) (digest, error) {
	if text == "" {
		return "", nil
	}
	given, list, err := parseChecksum(text)
	if given.isSet() || err != nil {
		return given, err
	}
	var body io.ReadCloser
	if list.url == nil {
		body, err = os.Open(list.file)
	} else {
		body, err = startDownload(ctx, list, version{}, defaultFirstPause)
	}
	if err != nil {
		return "", err
	}
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, longestList+1))
	if err != nil {
		return "", err
	}
	if len(content) > longestList {
		return "", fmt.Errorf("%s is longer than %d MiB, so it is no checksum list", list, longestList>>20)
	}
	found, err := findDigest(content, image.path())
	if err != nil {
		return "", fmt.Errorf("%s %w", list, err)
	}
	return found, nil
}

var (
	gnuLine = regexp.MustCompile(`^\\?([0-9A-Fa-f]+)(?:[ \t]+\*?(.+))?$`)
	bsdLine = regexp.MustCompile(`^\\?(?i:SHA2?-?(?:256|512)) ?\((.+)\) ?= ?([0-9A-Fa-f]+)$`)
)

// findDigest picks a file's digest from a list in GNU or BSD form, which may be signed or have comments.
// The entry that matches most of the file's path wins, and then the stronger hash.
func findDigest(list []byte, file string) (digest, error) {
	var best digest
	bestRank, entries, ambiguous := -1, 0, false
	for _, line := range bytes.FieldsFunc(bom.Strip(list), func(r rune) bool { return r == '\n' || r == '\r' }) {
		sum, name := parseListLine(strings.TrimSpace(string(line)))
		if !sum.isSet() {
			continue
		}
		entries++
		match := matchName(name, file)
		if match < 0 {
			continue
		}
		if rank := match<<8 + len(sum); rank > bestRank {
			best, bestRank, ambiguous = sum, rank, false
		} else if rank == bestRank && sum != best {
			ambiguous = true
		}
	}
	switch {
	case entries == 0:
		return "", errors.New("holds no SHA-256 or SHA-512 checksum in GNU or BSD form")
	case ambiguous:
		return "", fmt.Errorf("gives different checksums for %q; give the right one as \"sha256:…\"", path.Base(file))
	case !best.isSet():
		return "", fmt.Errorf("has no entry for %q; give the checksum as \"sha256:…\" instead", path.Base(file))
	}
	return best, nil
}

func parseListLine(line string) (digest, string) {
	var sum, name string
	if match := bsdLine.FindStringSubmatch(line); match != nil {
		name, sum = match[1], match[2]
	} else if match := gnuLine.FindStringSubmatch(line); match != nil {
		sum, name = match[1], match[2]
	}
	if algorithms[len(sum)] == "" {
		return "", ""
	}
	return digest(strings.ToLower(sum)), name
}

// matchName counts the trailing path elements that an entry shares with the file, or returns -1 if it is another's.
// An entry without a name fits any file: some projects publish one bare digest beside each image.
func matchName(entry, file string) int {
	if entry == "" || entry == "-" {
		return 0
	}
	theirs := strings.Split(path.Clean(strings.ReplaceAll(entry, `\`, "/")), "/")
	ours := strings.Split(file, "/")
	shared := 0
	for shared < min(len(theirs), len(ours)) && theirs[len(theirs)-1-shared] == ours[len(ours)-1-shared] {
		shared++
	}
	switch shared {
	case 0:
		return -1
	case len(theirs):
		return 2*shared + 1
	}
	return 2 * shared
}
