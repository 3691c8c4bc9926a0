package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

const mebibyte = 1 << 20

var (
	wideArea = labtest.Link{BitsPerSecond: 200e6, RoundTrip: 20 * time.Millisecond}
	gigabit  = labtest.Link{BitsPerSecond: 1e9, RoundTrip: 20 * time.Millisecond}
	distant  = labtest.Link{RoundTrip: 40 * time.Millisecond}
)

// wireTime is the physical limit, in seconds.
func wireTime(bytes float64, link labtest.Link) float64 {
	return bytes * 8 / float64(link.BitsPerSecond)
}

type provider int

const (
	thisProvider provider = iota
	classicProvider
)

// A rig is a workspace with an empty pool named NAME. It reaches the host by the local socket until it is put behind a link.
type rig struct {
	*labtest.Workspace
	b        *testing.B
	provider provider
}

func newRig(b *testing.B, p provider) rig {
	r := rig{labtest.NewWorkspace(b), b, p}
	// The tests' savings are undone, so that both tools run as they do for users.
	r.Env = []string{"GOGC=100", "TF_DISABLE_PLUGIN_TLS=", "TERRAFORM_LIBVIRT_TEST_DOMAIN_TYPE=qemu"}
	r.useURI(string(labtest.A))
	if p == classicProvider {
		alone := filepath.Join(b.TempDir(), "terraform-provider-libvirt")
		labtest.Run(b, "cp", *classicBinary, alone)
		r.UseProvider(alone)
	}
	labtest.A.Virsh(b, "pool-create-as", r.Name, "dir", "--target", r.inPool(""), "--build")
	return r
}

// within has a run of a longer benchmark take the blame for its own failures.
func (r rig) within(b *testing.B) rig { return rig{r.Workspace, b, r.provider} }

func (r rig) useURI(uri string) { r.Env = append(r.Env, "LIBVIRT_DEFAULT_URI="+uri) }

func (r rig) inPool(name string) string { return filepath.Join(r.Dir, "pool", name) }

// behind makes the rig reach the host by SSH, through the link.
func (r rig) behind(link labtest.Link) *labtest.Relay {
	uri, relay := r.overSSH("127.0.0.1", link)
	r.useURI(uri)
	return relay
}

func (r rig) overSSH(host string, link labtest.Link) (uri string, relay *labtest.Relay) {
	relay = labtest.NewRelay(r.b, host+":22", link)
	return relay.SSHURI() + "&sshauth=privkey&keyfile=" + filepath.Join(labtest.Require(r.b), "home", ".ssh", "id_ed25519"), relay
}

// stopwatch returns the seconds that work takes. Earlier writes reach the disk first, so that they cost it nothing.
func stopwatch(b *testing.B, work func()) float64 {
	labtest.Run(b, "sync")
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// stepLimit ends a command that hangs. The slowest that does not, classic's upload of a sparse image, takes three minutes.
const stepLimit = 5 * time.Minute

func (r rig) timed(args ...string) float64 {
	return stopwatch(r.b, func() {
		command, done := r.start(args...)
		select {
		case err := <-done:
			if err != nil {
				r.b.Fatal(err)
			}
		case <-time.After(stepLimit):
			for child := range childrenOf(command.Process.Pid) {
				_ = syscall.Kill(child, syscall.SIGKILL)
			}
			_ = command.Process.Kill()
			r.b.Fatalf("no end after %s: %v", stepLimit, <-done)
		}
	})
}

func (r rig) timedApply() float64 { return r.timed("apply", "-auto-approve") }

// start runs the CLI in the background. An error from done holds what it printed.
func (r rig) start(args ...string) (command *exec.Cmd, done <-chan error) {
	command = r.Command(args...)
	ended := make(chan error, 1)
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		r.b.Fatal(err)
	}
	go func() {
		if err := command.Wait(); err != nil {
			ended <- fmt.Errorf("%s: %w\n%s", args[0], err, &output)
		}
		close(ended)
	}()
	return command, ended
}

// childrenOf returns the kernel's status of each child, by its process ID.
func childrenOf(parent int) map[int]string {
	children := map[int]string{}
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		var id int
		_, _ = fmt.Sscanf(file, "/proc/%d", &id)
		if status, _ := os.ReadFile(file); bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", parent)) {
			children[id] = string(status)
		}
	}
	return children
}

// creation applies, and returns when the CLI began and finished creating the resource.
func (r rig) creation(address string) (began, ended time.Time) {
	labtest.Run(r.b, "sync")
	for line := range strings.Lines(r.Run("apply", "-auto-approve", "-json")) {
		var event struct {
			Time time.Time `json:"@timestamp"`
			Type string
			Hook struct{ Resource struct{ Addr string } }
		}
		if json.Unmarshal([]byte(line), &event) != nil || event.Hook.Resource.Addr != address {
			continue
		}
		switch event.Type {
		case "apply_start":
			began = event.Time
		case "apply_complete":
			ended = event.Time
		}
	}
	if began.IsZero() || ended.IsZero() {
		r.b.Fatalf("the CLI did not report creating %s", address)
	}
	return began, ended
}

func (r rig) timedCreation(address string) float64 {
	began, ended := r.creation(address)
	return ended.Sub(began).Seconds()
}

// requireDisk compares what a guest would see: a qcow2 copy made on the host is another file with the same disk.
func (r rig) requireDisk(name, image string) {
	labtest.Run(r.b, "qemu-img", "compare", image, r.inPool(name))
}

// rawImage writes a file of the length that holds so much noise, in evenly spaced pieces with holes between them.
func rawImage(b *testing.B, length, data, pieces int64) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "image"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	noise := rand.NewChaCha8([32]byte{})
	for i := range pieces {
		if _, err := io.CopyN(io.NewOffsetWriter(file, i*(length/pieces)&^4095), noise, data/pieces); err != nil {
			b.Fatal(err)
		}
	}
	if err := file.Truncate(length &^ 511); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

func denseImage(b *testing.B, length int64) string { return rawImage(b, length, length, 1) }

// publish serves the file through the link.
func publish(b *testing.B, file string, link labtest.Link) (url string, relay *labtest.Relay) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"image"`)
		http.ServeFile(w, r, file)
	}))
	b.Cleanup(server.Close)
	relay = labtest.NewRelay(b, server.Listener.Addr().String(), link)
	return "http://" + relay.Addr() + "/image", relay
}
