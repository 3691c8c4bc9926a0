package image

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type server struct {
	*httptest.Server
	requests, bodyBytes atomic.Int64
}

// serve offers the content with an ETag and ranges. A misbehaviour gets each request first, and says if it answered.
func serve(t *testing.T, content []byte, misbehave func(request int64, w http.ResponseWriter, r *http.Request) bool) *server {
	s := new(server)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w = countingWriter{w, &s.bodyBytes}
		if request := s.requests.Add(1); r.Method != http.MethodGet {
			w.WriteHeader(http.StatusForbidden)
		} else if misbehave == nil || !misbehave(request, w, r) {
			serveVersion(w, r, content)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func serveVersion(w http.ResponseWriter, r *http.Request, content []byte) bool {
	w.Header().Set("ETag", strconv.Quote(sha256Of(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	return true
}

type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (c countingWriter) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c countingWriter) Write(data []byte) (int, error) {
	c.count.Add(int64(len(data)))
	return c.ResponseWriter.Write(data)
}

// breakOff sends half of the content, and hangs up.
func breakOff(w http.ResponseWriter, content []byte, withETag bool) bool {
	if withETag {
		w.Header().Set("ETag", strconv.Quote(sha256Of(content)))
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content[:len(content)/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func whole(w http.ResponseWriter, content []byte) bool {
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content)
	return true
}

func TestUnreliableServers(t *testing.T) {
	content, changed := noise(300000, 7), noise(300000, 8)
	type (
		writer  = http.ResponseWriter
		request = *http.Request
	)
	for name, c := range map[string]struct {
		misbehave func(int64, writer, request) bool
		// halves is how many halves of the content the server sends, if all ends well.
		halves int64
		fails  string
	}{
		"busy at first": {halves: 2, misbehave: func(n int64, w writer, _ request) bool {
			if n < 3 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return n < 3
		}},
		"no length":        {halves: 2, misbehave: func(_ int64, w writer, _ request) bool { _, _ = w.Write(content); return true }},
		"resumed by range": {halves: 2, misbehave: func(n int64, w writer, _ request) bool { return n == 1 && breakOff(w, content, true) }},
		"resumed without ranges": {halves: 3, misbehave: func(n int64, w writer, _ request) bool {
			return n == 1 && breakOff(w, content, false) || whole(w, content)
		}},
		"always cut short": {fails: "cut short after 150000 bytes", misbehave: func(_ int64, w writer, _ request) bool { return breakOff(w, content, false) }},
		"changed between ranges": {fails: "changed on the server", misbehave: func(n int64, w writer, r request) bool {
			return n == 1 && breakOff(w, content, true) || serveVersion(w, r, changed)
		}},
		"changed, ignoring If-Range": {fails: "changed on the server", misbehave: func(n int64, w writer, r request) bool {
			r.Header.Del("If-Range")
			return n == 1 && breakOff(w, content, true) || serveVersion(w, r, changed)
		}},
		"changed, with no validator": {fails: "changed on the server", misbehave: func(n int64, w writer, _ request) bool {
			return n == 1 && breakOff(w, content, false) || whole(w, changed)
		}},
		"missing":       {fails: "HTTP 404", misbehave: func(_ int64, w writer, r request) bool { http.NotFound(w, r); return true }},
		"always broken": {fails: "HTTP 500", misbehave: func(_ int64, w writer, _ request) bool { w.WriteHeader(http.StatusInternalServerError); return true }},
		"hanging up":    {fails: "EOF", misbehave: func(int64, writer, request) bool { panic(http.ErrAbortHandler) }},
		"redirect loop": {fails: "redirects more than", misbehave: func(_ int64, w writer, r request) bool {
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
			return true
		}},
		"login page":   {fails: "HTML page", misbehave: func(_ int64, w writer, _ request) bool { return whole(w, []byte("\ufeff\n<!DOCTYPE html><p>")) }},
		"empty":        {fails: "is empty", misbehave: func(_ int64, w writer, _ request) bool { return whole(w, nil) }},
		"backing file": {fails: "backing or data file", misbehave: func(_ int64, w writer, _ request) bool { return whole(w, qcow2Header(func(h []byte) { h[15] = 200 })) }},
		"data file":    {fails: "backing or data file", misbehave: func(_ int64, w writer, _ request) bool { return whole(w, qcow2Header(func(h []byte) { h[79] = 4 })) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, content, c.misbehave)
			source := Source{Location: strings.Replace(s.URL, "//", "//user:s3cr3t@", 1) + "/disk?token=s3cr3t", CacheDir: t.TempDir()}
			if c.fails == "" {
				requireContent(t, source, content)
				if sent := s.bodyBytes.Load(); sent != c.halves*int64(len(content))/2 {
					t.Errorf("the server sent %d bytes", sent)
				}
				return
			}
			err := load(t, source, 0).err
			requireError(t, err, "source: ", s.URL+"/disk", c.fails)
			if strings.Contains(err.Error(), "s3cr3t") {
				t.Errorf("a secret is in %q", err)
			}
			requireEntries(t, source.CacheDir, 0)
		})
	}
}

func TestCredentialsFollowRedirectsWithinTheirHostOnly(t *testing.T) {
	content := noise(1000, 9)
	mirror := serve(t, content, func(_ int64, _ http.ResponseWriter, r *http.Request) bool {
		if leaked := r.Header.Get("Authorization") + r.Referer(); leaked != "" {
			t.Errorf("the mirror was told %q", leaked)
		}
		return false
	})
	origin := serve(t, nil, func(_ int64, w http.ResponseWriter, r *http.Request) bool {
		next := map[string]string{"/first": "http://" + r.Host + "/second", "/second": strings.Replace(mirror.URL, "127.0.0.1", "localhost", 1)}[r.URL.Path]
		if user, password, _ := r.BasicAuth(); user != "me" || password != "p@ss" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			http.Redirect(w, r, next, http.StatusFound)
		}
		return true
	})
	requireContent(t, Source{Location: strings.Replace(origin.URL, "//", "//me:p%40ss@", 1) + "/first?token=1"}, content)
}

func requireEntries(t *testing.T, dir string, want int) []string {
	t.Helper()
	images, _ := filepath.Glob(filepath.Join(dir, "*.image"))
	partial, _ := filepath.Glob(filepath.Join(dir, "*.partial"))
	if len(images) != want || len(partial) > 0 {
		t.Fatalf("the cache holds %v and %v, want %d entries", images, partial, want)
	}
	return images
}

func TestCacheDownloadsOnce(t *testing.T) {
	content := append(noise(2<<20, 10), make([]byte, 50000)...)
	var republished atomic.Bool
	s := serve(t, content, func(_ int64, w http.ResponseWriter, r *http.Request) bool {
		return republished.Load() && serveVersion(w, r, content[1:])
	})
	requireDownloads := func(want int64) {
		t.Helper()
		if got := s.bodyBytes.Swap(0); got != want*int64(len(content)) {
			t.Fatalf("the server sent %d bytes, want %d times the image", got, want)
		}
	}
	source := Source{Location: s.URL, CacheDir: t.TempDir()}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if o := load(t, source, 0); o.err != nil || !bytes.Equal(o.content, content) {
				t.Errorf("a concurrent reader got other bytes: %v", o.err)
			}
		})
	}
	group.Wait()
	requireDownloads(1)

	file := requireEntries(t, source.CacheDir, 1)[0]
	for damaged, text := range map[string][]byte{file: noise(len(content), 11), strings.TrimSuffix(file, "image") + "json": []byte("{")} {
		if err := os.WriteFile(damaged, text, 0o600); err != nil {
			t.Fatal(err)
		}
		requireContent(t, source, content)
		requireContent(t, source, content)
		requireDownloads(1)
	}

	pinned := Source{Location: s.URL + "/elsewhere", Checksum: sha256Of(content), CacheDir: source.CacheDir}
	requireContent(t, pinned, content)
	republished.Store(true)
	requireContent(t, source, content[1:])
	requireEntries(t, source.CacheDir, 2)
	s.Close()
	requireContent(t, pinned, content)
}

func TestMismatchLeavesNoCacheEntry(t *testing.T) {
	source := Source{Location: serve(t, noise(1000, 12), nil).URL, Checksum: "sha256:" + otherSum, CacheDir: t.TempDir()}
	requireError(t, load(t, source, 0).err, "checksum: ", "does not match", sha256Of(noise(1000, 12)))
	requireEntries(t, source.CacheDir, 0)
}

func TestUnwritableCacheFallsBackToStreaming(t *testing.T) {
	content := noise(1000, 13)
	o := requireContent(t, Source{Location: serve(t, content, nil).URL, CacheDir: fileOf(t, "not a directory", nil)}, content)
	if len(o.warnings) != 1 || !strings.Contains(o.warnings[0].Detail, "cache_dir") {
		t.Errorf("got warnings %v", o.warnings)
	}
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	c := cache{dir: t.TempDir(), limit: 2500}
	strangers, leftover := filepath.Join(c.dir, "mine.iso"), filepath.Join(c.dir, hashName("killed")+".partial")
	for _, file := range []string{strangers, leftover} {
		if err := os.WriteFile(file, noise(9000, 14), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for i, length := range []int{1000, 1000, 1000, 3000} {
		e, _ := c.entry(t.Context(), hashName(fmt.Sprint(i)))
		f := e.fill(-1)
		_, _ = f.Write(noise(length, 15))
		f.commit(t.Context(), entryInfo{})
		_ = os.Chtimes(e.base+".image", time.Time{}, time.Unix(int64(1000-i), 0))
		e.release()
	}
	requireEntries(t, c.dir, 2)
	for _, kept := range []string{strangers, filepath.Join(c.dir, hashName("0")+".image"), filepath.Join(c.dir, hashName("2")+".image")} {
		if _, err := os.Stat(kept); err != nil {
			t.Error(err)
		}
	}
}
