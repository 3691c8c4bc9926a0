package acceptance

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// A mirror serves files with validators and ranges, and counts the bytes of their bodies.
type mirror struct {
	*httptest.Server
	sent atomic.Int64
	// holding makes bodies stop half-way, until release.
	holding atomic.Bool
	release func()
}

func newMirror(t *testing.T, files map[string][]byte) *mirror {
	m, released := new(mirror), make(chan struct{})
	m.release = sync.OnceFunc(func() { m.holding.Store(false); close(released) })
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[strings.TrimPrefix(r.URL.Path, "/")]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("ETag", strconv.Quote(strconv.Itoa(len(content))))
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, mirrorBody{bytes.NewReader(content), m, released})
	}))
	t.Cleanup(func() { m.release(); m.Close() })
	return m
}

type mirrorBody struct {
	*bytes.Reader
	mirror   *mirror
	released <-chan struct{}
}

func (b mirrorBody) Read(buffer []byte) (int, error) {
	if b.mirror.holding.Load() && int64(b.Len()) < b.Size()/2 {
		<-b.released
	}
	n, err := b.Reader.Read(buffer)
	b.mirror.sent.Add(int64(n))
	return n, err
}

func gzipOf(content []byte) []byte {
	var archive bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&archive, gzip.BestSpeed)
	_, _ = writer.Write(content)
	_ = writer.Close()
	return archive.Bytes()
}

func requireAtMost(t *testing.T, what string, got, most int64) {
	t.Helper()
	if t.Logf("%s: %d, of at most %d", what, got, most); got > most {
		t.Errorf("too many %s", what)
	}
}

func allocationOf(t *testing.T, file string) int64 {
	t.Helper()
	var bytes int64
	_, _ = fmt.Sscan(labtest.Run(t, "du", "-B1", file), &bytes)
	return bytes
}

func TestImageCrossesEachLinkOnce(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	image := qcow2Of(t, w, "image", noiseOf(8*mebibyte))
	length := int64(len(fileBytes(t, image)))
	web, relay := newMirror(t, map[string][]byte{"cloud.img": fileBytes(t, image)}), throughRelay(t, w)
	const config = ownPool + `
resource "libvirt_volume" "root" {
  count  = %[3]d
  name   = "root${count.index}"
  pool   = libvirt_pool.own.name
  source = "%[2]s/cloud.img"
  size   = %[4]s
}`
	// More volumes than Terraform makes at once, so that some start after the upload has ended.
	w.Config(config, w.Dir, web.URL, 14, "null").Apply()
	requireAtMost(t, "bytes downloaded", web.sent.Swap(0), length)
	first := relay.Traffic()
	requireAtMost(t, "bytes to the host", first.Up, length*11/10)

	// A guest's writes to one volume reach neither its twins nor later volumes.
	labtest.Run(t, "qemu-io", "-c", "write -P 7 0 64k", inOwnPool(w, "root0"))
	w.Config(config, w.Dir, web.URL, 18, "count.index < 14 ? null : 20 * 1048576").Apply("-parallelism=1")
	requireAtMost(t, "bytes downloaded with a warm cache", web.sent.Load(), 0)
	requireAtMost(t, "bytes to the host for grown volumes, one at a time", relay.Traffic().Up-first.Up, length*11/10)
	for i := 1; i < 18; i++ {
		requireSameDisk(t, image, inOwnPool(w, fmt.Sprint("root", i)))
	}
	requireImage(t, inOwnPool(w, "root13"), imageFacts{"qcow2", 8 * mebibyte, ""})
	requireImage(t, inOwnPool(w, "root17"), imageFacts{"qcow2", 20 * mebibyte, ""})
	if files, _ := os.ReadDir(inOwnPool(w, "")); len(files) != 18 {
		t.Errorf("the pool holds %v", files)
	}
	w.Destroy()
}

func TestWrittenVolumeIsNeverCopied(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	content := noiseOf(mebibyte)
	w.WriteFile("image", string(content))
	w.Config(ownPool+`
resource "libvirt_volume" "first" {
  name   = "first"
  pool   = libvirt_pool.own.name
  source = "image"
  provisioner "local-exec" { command = "sleep 0.1; echo secret | dd conv=notrunc of=${self.path}" }
}
resource "libvirt_volume" "second" {
  name   = "second"
  pool   = libvirt_volume.first.pool
  source = "image"
}`, w.Dir).Apply()
	requireBytes(t, inOwnPool(w, "second"), content)
	w.Destroy()
}

func TestOnlyRealBytesAreSent(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	const data = 3 * mebibyte
	sparse, err := os.Create(filepath.Join(w.Dir, "sparse"))
	if err != nil {
		t.Fatal(err)
	}
	for _, offset := range []int64{5 * mebibyte, 1<<31 + 77, 3 << 30} {
		_, _ = sparse.WriteAt(noiseOf(data/3), offset)
	}
	_, _ = sparse.Truncate(4<<30), sparse.Close()
	zeroed := slices.Concat(make([]byte, 20*mebibyte), noiseOf(data), make([]byte, 9*mebibyte+1))
	archive := gzipOf(zeroed)
	// This one has zeros where a new qcow2 volume has its tables.
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-o", "cluster_size=2M,preallocation=metadata", filepath.Join(w.Dir, "wide"), "16M")
	iso := slices.Concat(make([]byte, 32768), []byte("\x01CD001\x01"), make([]byte, 2041))
	web := newMirror(t, map[string][]byte{
		"disk.bin": archive, "installer": iso, "SHA256SUMS": fmt.Appendf(nil, "SHA256 (disk.bin) = %x\r\n", sha256.Sum256(archive)),
	})
	relay := throughRelay(t, w)
	w.Env = append(w.Env, "TF_LOG_PROVIDER=info")

	output := w.Config(ownPool+`
provider "libvirt" { cache_dir = "off" }
resource "libvirt_volume" "each" {
  for_each   = { sparse = "sparse", wide = "wide", unpacked = "%[2]s/disk.bin", packed = "%[2]s/disk.bin", iso = "%[2]s/installer" }
  name       = each.key
  pool       = libvirt_pool.own.name
  source     = each.value
  checksum   = endswith(each.key, "packed") ? "%[2]s/SHA256SUMS" : null
  decompress = each.key == "packed" ? "none" : null
}
output "formats" { value = join(" ", values(libvirt_volume.each)[*].format) }`, w.Dir, strings.Replace(web.URL, "//", "//user:s3cr3t@", 1)).
		Run("apply", "-auto-approve", "-json")
	labtest.RejectText(t, output, "s3cr3t")
	labtest.RequireText(t, output, "Uploading sparse: 0 of 4096 MiB done", "Uploading "+web.URL+"/disk.bin")
	labtest.RequireText(t, w.OutputString("formats"), "iso raw raw raw qcow2")
	requireAtMost(t, "bytes to the host", relay.Traffic().Up, (2*data+int64(len(archive)))*11/10)
	requireAtMost(t, "bytes allocated", allocationOf(t, inOwnPool(w, "sparse"))+allocationOf(t, inOwnPool(w, "unpacked")), 2*data*11/10)
	requireSameDisk(t, sparse.Name(), inOwnPool(w, "sparse"))
	requireImage(t, inOwnPool(w, "sparse"), imageFacts{"raw", 4 << 30, ""})
	for name, want := range map[string][]byte{"unpacked": zeroed, "packed": archive, "iso": iso, "wide": fileBytes(t, filepath.Join(w.Dir, "wide"))} {
		requireBytes(t, inOwnPool(w, name), want)
	}
	if _, err := os.Stat(filepath.Join(w.Dir, "cache", "terraform-provider-libvirt")); !os.IsNotExist(err) {
		t.Errorf("the cache is off, and yet: %v", err)
	}
	w.Destroy()
}

func TestBadImagesLeaveNothing(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	content := noiseOf(3 * mebibyte)
	labtest.Run(t, "qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", qcow2Of(t, w, "image", content), filepath.Join(w.Dir, "layered"))
	labtest.Run(t, "qemu-img", "create", "-f", "qed", "-F", "qcow2", "-b", filepath.Join(w.Dir, "image"), filepath.Join(w.Dir, "qed"))
	web := newMirror(t, map[string][]byte{
		"good": content, "page": []byte("<html><body>Sign in"), "cut": gzipOf(content)[:2*mebibyte],
		"layered": fileBytes(t, filepath.Join(w.Dir, "layered")), "qed": fileBytes(t, filepath.Join(w.Dir, "qed")),
	})
	cases := map[string]string{
		`source = "URL/missing"`:        "/missing: the server answered HTTP 404",
		`source = "URL/page"`:           "is an HTML page",
		`source = "URL/cut"`:            "gzip archive is truncated or corrupt",
		`source = "URL/layered"`:        "/layered names a backing or data file",
		`source = "URL/qed"`:            "/qed names a backing or data file",
		`source = "absent.img"`:         "source: stat absent.img: no such file",
		`source = "image"; size = 1024`: "size: 1024 bytes is smaller than the image",
		`source = "URL/good"; checksum = "sha256:` + strings.Repeat("0", 64) + `"`: "/good does not match",
		`base_volume_id = "/nowhere/base"`:                                         `base_volume_id: no pool on`,
		`base_volume_name = "absent"`:                                              `has no volume "absent"`,
		`base_volume_name = "base"; base_volume_pool = "NAME-no"`:                  "base_volume_pool:",
		`base_volume_id = libvirt_volume.base.id; size = 2048`:                     "size: 2048 bytes is smaller than the base volume",
		`base_volume_id = libvirt_volume.base.id; format = "raw"`:                  "cannot be an overlay",
		`format = "qcow3"`: "unknown volume format type qcow3",
	}
	config, messages := ownPool+`
resource "libvirt_volume" "base" {
  name = "base"
  pool = libvirt_pool.own.name
  size = 1048576
}
resource "libvirt_volume" "homeless" {
  name = "NAME"
  pool = "NAME-no"
}
`, []string{`pool: qemu:///system has no pool named`, "write pool = libvirt_pool.NAME.name"}
	for arguments, message := range cases {
		config += fmt.Sprintf("resource \"libvirt_volume\" \"v%[1]d\" {\nname = \"v%[1]d\"\npool = libvirt_pool.own.name\n%s\n}\n",
			len(messages), strings.NewReplacer("URL", web.URL, "; ", "\n").Replace(arguments))
		messages = append(messages, message)
	}
	w.Config(config, w.Dir).ApplyFails(messages...)
	requireFiles(t, inOwnPool(w, ""), "base")
	if state := w.Run("state", "list"); len(strings.Fields(state)) != 2 {
		t.Errorf("state holds %s", state)
	}
	if cached, _ := filepath.Glob(filepath.Join(w.Dir, "cache", "*", "*.partial")); len(cached) > 0 {
		t.Errorf("the cache holds %v", cached)
	}
	w.Destroy()
}

func requireFiles(t *testing.T, directory string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(directory)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q (%v)", directory, got, want, err)
	}
}

func TestImageComesThroughAProxy(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	defer proxy.Close()
	w.Env = append(w.Env, "HTTP_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	w.Config(`resource "libvirt_volume" "v" {
  name   = "NAME"
  source = "http://images.invalid/disk"
}`).Apply()
	requireBytes(t, "/var/lib/libvirt/images/"+w.Name, []byte("http://images.invalid/disk"))
	w.Destroy()
}
