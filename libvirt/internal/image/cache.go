package image

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// CacheOff as a cache directory turns the cache off.
const CacheOff = "off"

const cacheLimit = 20 << 30

// A cache keeps downloads as they were published. An entry is a content file, an entryInfo and a lock, named by a hash.
type cache struct {
	// dir is empty if there is no cache.
	dir   string
	limit int64
}

func newCache(dir string) cache {
	switch {
	case dir == CacheOff:
		dir = ""
	case dir == "":
		if base, err := os.UserCacheDir(); err == nil {
			dir = filepath.Join(base, "terraform-provider-libvirt")
		}
	case strings.HasPrefix(dir, "~/"):
		if home, err := os.UserHomeDir(); err == nil {
			dir = filepath.Join(home, dir[2:])
		}
	}
	return cache{dir: dir, limit: cacheLimit}
}

// An entryInfo describes an entry's content. It is what makes damage and half-written entries harmless.
type entryInfo struct {
	Version version
	Length  int64
	CRC     uint32
}

// An entry is a locked place in the cache.
type entry struct {
	cache
	base string
	lock *flock.Flock
}

// entry waits for whoever is downloading the same image. It returns nil if there is no cache to use.
func (c cache) entry(ctx context.Context, name string) (*entry, error) {
	if c.dir == "" {
		return nil, nil
	}
	e := c.unlocked(name)
	err := os.MkdirAll(c.dir, 0o700)
	if err == nil {
		_, err = e.lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		if ctx.Err() == nil {
			c.warn(ctx, err)
		}
		return nil, ctx.Err()
	}
	return e, nil
}

func (c cache) unlocked(name string) *entry {
	base := filepath.Join(c.dir, name)
	return &entry{cache: c, base: base, lock: flock.New(base + ".lock")}
}

func (c cache) warn(ctx context.Context, err error) {
	report.Warnf(ctx, "The image is not cached", "Cannot write to %s: %v. The image was streamed instead. "+
		"Set the provider's cache_dir to another directory, or to %q.", c.dir, err, CacheOff)
}

func (e *entry) release() {
	if e != nil {
		_ = e.lock.Unlock()
	}
}

func (e *entry) remove() {
	for _, suffix := range []string{".json", ".image", ".partial"} {
		_ = os.Remove(e.base + suffix)
	}
}

// open returns the entry's content if it is whole, and otherwise removes it.
func (e *entry) open() (*os.File, entryInfo) {
	if e == nil {
		return nil, entryInfo{}
	}
	var info entryInfo
	text, err := os.ReadFile(e.base + ".json")
	if err == nil && json.Unmarshal(text, &info) == nil {
		if file, err := os.Open(e.base + ".image"); err == nil {
			sum := crc32.New(castagnoli)
			n, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, info.Length+1), make([]byte, chunkSize))
			if err == nil && n == info.Length && sum.Sum32() == info.CRC {
				_ = os.Chtimes(file.Name(), time.Time{}, time.Now())
				return file, info
			}
			_ = file.Close()
		}
	}
	e.remove()
	return nil, entryInfo{}
}

// An entryWriter is an entry being written. Its failure never fails the download.
type entryWriter struct {
	*entry
	file   *os.File
	length int64
	err    error
}

// fill starts an entry of the expected length, which is -1 if unknown.
func (e *entry) fill(length int64) *entryWriter {
	e.remove()
	f := &entryWriter{entry: e}
	if length > e.limit {
		f.err = errTooLarge
		return f
	}
	e.evict(max(length, 0))
	f.file, f.err = os.OpenFile(e.base+".partial", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return f
}

var errTooLarge = fmt.Errorf("the image is larger than the cache's limit of %d GiB", cacheLimit>>30)

func (f *entryWriter) Write(data []byte) (int, error) {
	if f.err == nil {
		f.err = Sparsely(f, data)
		if f.length > f.limit {
			f.err = errTooLarge
		}
		if f.err != nil {
			f.abandon()
		}
	}
	return len(data), nil
}

// Data and Hole keep the entry as sparse as its content.
func (f *entryWriter) Data(data []byte) error {
	_, err := f.file.WriteAt(data, f.length)
	f.length += int64(len(data))
	return err
}

func (f *entryWriter) Hole(length uint64) error {
	f.length += int64(length)
	return nil
}

func (f *entryWriter) abandon() {
	if f.file != nil {
		_ = f.file.Close()
		_ = os.Remove(f.file.Name())
		f.file = nil
	}
}

// commit publishes the entry. It needs no sync, because open checks the content against its entryInfo.
func (f *entryWriter) commit(ctx context.Context, info entryInfo) {
	if f.err == nil {
		f.err = f.publish(info)
	}
	if f.err != nil {
		f.abandon()
		f.remove()
		f.warn(ctx, f.err)
		return
	}
	f.evict(0)
}

func (f *entryWriter) publish(info entryInfo) error {
	if err := f.file.Truncate(f.length); err != nil {
		return err
	}
	if err := f.file.Close(); err != nil {
		return err
	}
	if err := os.Rename(f.file.Name(), f.base+".image"); err != nil {
		return err
	}
	f.file = nil
	text, _ := json.Marshal(info) // Strings and numbers always marshal.
	return os.WriteFile(f.base+".json", text, 0o600)
}

var contentName = regexp.MustCompile(`^([0-9a-f]{64})\.(image|partial)$`)

// evict makes room: it removes what killed runs left, and then the entries that were used longest ago.
// It touches no file but the cache's own, and no entry that is locked.
func (c cache) evict(room int64) {
	listing, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	total := room
	for _, item := range listing {
		if info, err := item.Info(); err == nil && contentName.MatchString(item.Name()) {
			files = append(files, info)
			total += info.Size()
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		match := contentName.FindStringSubmatch(file.Name())
		if total <= c.limit && match[2] == "image" {
			continue
		}
		e := c.unlocked(match[1])
		if locked, _ := e.lock.TryLock(); locked {
			if _, err := os.Stat(filepath.Join(c.dir, file.Name())); err == nil {
				e.remove()
				total -= file.Size()
			}
			e.release()
		}
	}
}
