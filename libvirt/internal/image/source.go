// Package image reads disk images from files and URLs: cached, verified, unpacked, and split into data and holes.
package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// Source is an image as configured.
type Source struct {
	// Location is an HTTP(S) URL, a file:// URL or a path.
	Location string
	// Checksum is a digest, or the location of a list of them.
	Checksum string
	// KeepPacked turns decompression off.
	KeepPacked bool
	// CacheDir is a directory, "" for the default one, or CacheOff.
	CacheDir string
}

// A location is either a URL to download or a local file.
type location struct {
	url  *url.URL
	file string
}

var (
	// A scheme has two letters or more, which tells it from a Windows drive.
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+)://`)
	drivePattern  = regexp.MustCompile(`^/[A-Za-z]:[/\\]`)
)

// CheckLocation reports whether the text is a location that images can be read from.
func CheckLocation(text string) error {
	_, err := parseLocation(text)
	return err
}

// parseLocation never repeats a URL in its errors, since one that is malformed cannot be stripped of secrets.
func parseLocation(text string) (location, error) {
	match := schemePattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return location{file: text}, nil
	}
	text = strings.TrimSpace(text)
	switch scheme := strings.ToLower(match[1]); scheme {
	case "file":
		return location{file: filePath(text[len(match[0]):])}, nil
	case "http", "https":
		parsed, err := url.Parse(text)
		if err != nil || parsed.Hostname() == "" {
			return location{}, errors.New("the URL is malformed; it needs a host, and special characters in a password must be percent-encoded")
		}
		return location{url: parsed}, nil
	default:
		return location{}, fmt.Errorf("%s:// is not supported; use http://, https://, file:// or a path", scheme)
	}
}

// filePath takes what follows file://. People write file://${path.module}/name without escaping, so that is tried first.
func filePath(rest string) string {
	if strings.HasPrefix(rest, "localhost/") {
		rest = rest[len("localhost"):]
	}
	if filepath.Separator == '\\' && drivePattern.MatchString(rest) {
		rest = rest[1:]
	}
	if _, err := os.Stat(rest); err != nil {
		if unescaped, err := url.PathUnescape(rest); err == nil {
			return unescaped
		}
	}
	return rest
}

// String leaves out the parts of a URL that carry credentials.
func (l location) String() string {
	if l.url == nil {
		return l.file
	}
	return (&url.URL{Scheme: l.url.Scheme, Host: l.url.Host, Path: l.url.Path}).String()
}

func (l location) path() string {
	if l.url == nil {
		return filepath.ToSlash(l.file)
	}
	return l.url.Path
}

// Resolved is a source whose checksum has been looked up.
type Resolved struct {
	location
	digest      digest
	keepPacked  bool
	cache       cache
	identity    string
	firstPause  time.Duration
	unpackLimit uint64
}

// MissingFile returns the source's path if it is a local file that does not exist.
func (s Source) MissingFile() string {
	where, _ := parseLocation(s.Location)
	if _, err := os.Stat(where.file); errors.Is(err, fs.ErrNotExist) {
		return where.file
	}
	return ""
}

// Resolve checks the source and fetches its checksum list. It does not read the image.
func (s Source) Resolve(ctx context.Context) (*Resolved, error) {
	where, err := parseLocation(s.Location)
	if err != nil {
		return nil, report.Errorf("source", "%w", err)
	}
	r := &Resolved{location: where, keepPacked: s.KeepPacked, cache: newCache(s.CacheDir), firstPause: defaultFirstPause, unpackLimit: defaultUnpackLimit}
	if r.digest, err = resolveChecksum(ctx, s.Checksum, where); err != nil {
		return nil, report.Errorf("checksum", "%w", err)
	}
	switch {
	case !r.isRemote():
		info, err := os.Stat(where.file)
		if err != nil {
			return nil, report.Errorf("source", "%w; the path is read on the machine that runs Terraform", err)
		}
		if info.IsDir() {
			return nil, report.Errorf("source", "%s is a directory; name the image in it", where)
		}
		absolute, _ := filepath.Abs(where.file)
		r.identity = fmt.Sprintln(absolute, info.Size(), info.ModTime().UnixNano(), r.digest)
	case r.digest.isSet():
		r.identity = r.digest.String()
	default:
		r.identity = where.url.String()
	}
	r.identity = hashName(r.identity)
	return r, nil
}

func (r *Resolved) isRemote() bool { return r.url != nil }

// Identity is equal for sources that give the same content during one run. It holds no secret.
func (r *Resolved) Identity() string { return fmt.Sprint(r.identity, " ", r.keepPacked) }
