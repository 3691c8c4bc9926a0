package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const threeDownloads = `
provider "libvirt" {
  uri       = %q
  cache_dir = "off"
}
resource "libvirt_volume" "image" {
  count  = 3
  name   = "image${count.index}"
  pool   = "NAME"
  source = "%s/${count.index}"
  %s
}`

// faultyMirror serves "whole", "cut", which breaks off, and "endless", which keeps a stream busy but takes little space.
func faultyMirror(t *testing.T) string {
	noise := noiseOf(6 * mebibyte)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/cut") {
			w.Header().Set("Content-Length", strconv.Itoa(2*len(noise)))
		}
		_, err := w.Write(noise)
		for zeros := make([]byte, mebibyte); err == nil && strings.HasPrefix(r.URL.Path, "/endless"); {
			_, _ = w.Write(noise[:4096])
			_, err = w.Write(zeros)
		}
	}))
	t.Cleanup(web.Close)
	return web.URL
}

// LIBVIRT_LAB_ROUNDS repeats each case, since an abandoned stream hangs libvirtd 11.3 only at times.
func TestFailedUploadsEndTheirStreams(t *testing.T) {
	t.Parallel()
	const local, ssh, systemSSH = "qemu:///system?", "qemu+ssh://kvm-a/system?", "qemu+sshcmd://kvm-a/system?"
	rounds, _ := strconv.Atoi(os.Getenv("LIBVIRT_LAB_ROUNDS"))
	for name, c := range map[string]struct {
		uri, source, more, failure string
		signal                     syscall.Signal
	}{
		"wrong checksum":       {uri: local, source: "whole", more: fmt.Sprintf(`checksum = "sha256:%064d"`, 0), failure: "checksum"},
		"cut download":         {uri: ssh, source: "cut", failure: "/cut/"},
		"timeout":              {uri: local, source: "endless", more: `timeouts { create = "2s" }`, failure: "timeouts"},
		"Ctrl-C":               {uri: ssh, source: "endless", signal: syscall.SIGINT},
		"Ctrl-C that ssh gets": {uri: systemSSH, source: "endless", signal: syscall.SIGINT},
		"SIGTERM to the group": {uri: local, source: "endless", signal: syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, watch := labtest.NewWorkspace(t), labtest.WatchStreams(t)
			labtest.A.Virsh(t, "pool-create-as", w.Name, "dir", "--target", inOwnPool(w, ""), "--build")
			w.Config(threeDownloads, c.uri+"socket="+watch.Socket, faultyMirror(t)+"/"+c.source, c.more)
			for range max(rounds, 1) {
				apply := startApply(t, w)
				if c.signal != 0 {
					for i := range 3 {
						awaitFile(t, inOwnPool(w, fmt.Sprint("image", i)), mebibyte)
					}
					apply.signal(c.signal)
				}
				output := apply.fails(t)
				labtest.RequireText(t, output, c.failure)
				if watch.Unended() > 0 {
					t.Fatalf("%d of %d streams were not ended:\n%s", watch.Unended(), watch.Opened(), output)
				}
				if c.signal == syscall.SIGTERM {
					// The provider had no time to remove them.
					labtest.Run(t, "find", inOwnPool(w, ""), "-type", "f", "-delete")
				}
				labtest.A.Virsh(t, "pool-refresh", w.Name)
				requireFiles(t, inOwnPool(w, ""))
			}
			if watch.Opened() == 0 {
				t.Error("no stream was opened")
			}
		})
	}
}
