package acceptance

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"

	"terraform-provider-libvirt/scripts/labtest"
)

// The names are fixed, because a release hashes them into the names of markers and into an unfinished guest's mark.
const (
	releases    = "testdata/releases"
	releaseName = labtest.NamePrefix + "release"
	releasePool = "/var/lib/libvirt/" + releaseName
)

var releaseImages = map[string][]byte{
	"small": bytes.Repeat([]byte("release\n"), 8192),
	"big":   bytes.Repeat([]byte("release\n"), mebibyte),
}

// releaseObjects are what the fixtures hold of the host beside the pool's files, in an order fit for defining them.
var releaseObjects = []struct{ file, dump, define string }{
	{"pool.xml", "pool-dumpxml --inactive NAME", "pool-define"},
	{"network.xml", "net-dumpxml --inactive NAME", "net-define"},
	{"network-unfinished.xml", "net-dumpxml --inactive NAME-unfinished", "net-define"},
	{"filter.xml", "nwfilter-dumpxml NAME", "nwfilter-define"},
	{"domain-running.xml", "dumpxml --inactive NAME-running", "define"},
	{"domain-stopped.xml", "dumpxml --inactive NAME-stopped", "define"},
	{"domain-unfinished.xml", "dumpxml --inactive NAME-unfinished", "define"},
	{"snapshot.xml", "snapshot-dumpxml NAME-running first", "snapshot-create --redefine --current NAME-running"},
}

// An upgrade is a workspace and host as a release of this provider left them.
type upgrade struct {
	netspace
	web *mirror
}

func newUpgrade(t *testing.T) upgrade {
	t.Helper()
	turn := flock.New(filepath.Join(labtest.Require(t), "release.lock"))
	if err := turn.Lock(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = turn.Unlock() })
	w := upgrade{netspace{Workspace: labtest.NewWorkspace(t), t: t}, newMirror(t, releaseImages)}
	w.Name = releaseName
	// A test that was killed may have left these names in use.
	labtest.A.Sweep(t, w.Name)
	labtest.Run(t, "rm", "-rf", releasePool)
	// As a proxy the mirror has the same URL in every run, and the cache's entries are named after that.
	w.Env = []string{"HTTP_PROXY=" + w.web.URL, "NO_PROXY=", "no_proxy="}
	return w
}

func (w upgrade) guest(name string) vm { return vm{w.t, labtest.A, w.Name + "-" + name} }

// archives has the directory that each of a fixture's archives holds.
func (w upgrade) archives() map[string]string {
	return map[string]string{"pool.tar.gz": releasePool, "cache.tar.gz": w.Dir + "/cache"}
}

func (w upgrade) definitions() map[string]string {
	w.t.Helper()
	all := map[string]string{}
	for _, object := range releaseObjects {
		all[object.file] = w.virsh(strings.Fields(object.dump)...) + "\n"
	}
	return all
}

// TestRecordRelease makes the fixtures. It takes the path of a binary in a directory named after its release.
func TestRecordRelease(t *testing.T) {
	binary := os.Getenv("LIBVIRT_LAB_RELEASE")
	if binary == "" {
		t.Skip("only records a release's fixtures: run make record-release")
	}
	w := newUpgrade(t)
	w.UseProvider(binary)
	w.config(contentOf(t, releases+"/main.tf")).Run("apply", "-auto-approve", "-var=memory=48")
	w.Apply()
	state := withoutRegistry(contentOf(t, w.Dir+"/terraform.tfstate"))
	w.leaveUnfinished()

	fixture := filepath.Join(releases, filepath.Base(filepath.Dir(binary)))
	labtest.Run(t, "mkdir", "-p", fixture)
	files := w.definitions()
	files["state.json"] = state
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(fixture, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	// Markers and seeds are known by their exact times, which this format keeps.
	for archive, directory := range w.archives() {
		labtest.Run(t, "tar", "--format=posix", "--sort=name", "--owner=root", "--group=root", "-czf", filepath.Join(fixture, archive), "-C", directory, ".")
	}
}

// leaveUnfinished kills an apply of each resource in unfinished.tf.
func (w upgrade) leaveUnfinished() {
	t := w.t
	loseState(t, w.Workspace)
	w.config(contentOf(t, releases+"/unfinished.tf"))
	relay := throughRelay(t, w.Workspace)
	killBeforeCall(t, w.Workspace, relay, callVolumeDelete, "-target=libvirt_volume.allocated")
	killBeforeCall(t, w.Workspace, relay, callNetworkCreate, "-target=libvirt_network.unfinished")
	killBeforeCall(t, w.Workspace, relay, callDomainSetMetadata, "-target=libvirt_domain.unfinished")
	upload := startUpload(t, w.Workspace, w.web, releasePool+"/uploading", "-target=libvirt_volume.uploading")
	upload.signal(syscall.SIGKILL)
	upload.fails(t)
}

func (w upgrade) restore(fixture string) {
	t := w.t
	w.WriteFile("terraform.tfstate", forAnyVersion(contentOf(t, fixture+"/state.json")))
	for archive, directory := range w.archives() {
		labtest.Run(t, "mkdir", directory)
		labtest.Run(t, "tar", "-xzf", filepath.Join(fixture, archive), "-C", directory)
	}
	for _, object := range releaseObjects {
		w.virsh(append(strings.Fields(object.define), filepath.Join(fixture, object.file))...)
	}
	for _, command := range []string{
		"pool-autostart NAME", "pool-start NAME", "net-autostart NAME", "net-start NAME",
		"autostart NAME-running", "start NAME-running", "start NAME-unfinished",
	} {
		w.virsh(strings.Fields(command)...)
	}
	w.config(contentOf(t, releases+"/main.tf"))
}

func TestUpgradeFromRelease(t *testing.T) {
	t.Parallel()
	states, _ := filepath.Glob(releases + "/*/state.json")
	if len(states) == 0 {
		t.Fatal("no release has fixtures")
	}
	for _, state := range states {
		fixture := filepath.Dir(state)
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			w := newUpgrade(t)
			w.restore(fixture)
			running, unfinished := w.guest("running").pid(), w.guest("unfinished").pid()
			w.requireNothingToDo()
			w.requireCachedImages()
			w.requireUnfinishedTakenOver()
			w.requireMarksKeptByAnUpdate()
			w.guest("running").requirePID(running)
			w.guest("unfinished").requirePID(unfinished)

			// The marks say which reservations go with their guests.
			w.Run("destroy", "-auto-approve", "-target=libvirt_domain.running", "-target=libvirt_domain.unfinished")
			w.requireXML("NAME", "ip='10.101.0.5'", "!ip='10.101.0.10'", "!ip='10.101.0.11'")
			w.Destroy()
		})
	}
}

func (w upgrade) requireNothingToDo() {
	t := w.t
	// The pool's XML has its free space, which other tests change.
	hostNow := func() map[string]string {
		all := w.definitions()
		all["pool.xml"] = labtest.Run(t, "ls", "--inode", "--full-time", "-go", releasePool)
		return all
	}
	before := hostNow()
	output := w.RequireEmptyPlan("-refresh=false") + w.RequireEmptyPlan() + w.Apply()
	w.require(output, "0 added, 0 changed, 0 destroyed")
	w.reject(strings.ReplaceAll(output, "Warning: Provider development overrides", ""), "Warning:")
	if difference := cmp.Diff(before, hostNow()); difference != "" {
		t.Fatal(difference)
	}
}

// requireCachedImages makes a volume from the entry that is named after a URL, and one from that named after a checksum.
func (w upgrade) requireCachedImages() {
	w.WriteFile("cached.tf", `
resource "libvirt_volume" "cached" {
  for_each = { by-url = libvirt_volume.base, by-checksum = libvirt_volume.checked }
  name     = each.key
  pool     = each.value.pool
  source   = each.value.source
  checksum = each.value.checksum
}`)
	w.Run("apply", "-auto-approve")
	requireBytes(w.t, releasePool+"/by-url", releaseImages["small"])
	requireBytes(w.t, releasePool+"/by-checksum", releaseImages["small"])
	requireAtMost(w.t, "bytes downloaded", w.web.sent.Load(), 0)
}

func (w upgrade) requireUnfinishedTakenOver() {
	t := w.t
	markers := func() []string {
		found, _ := filepath.Glob(releasePool + "/terraform-scratch-unfinished-*")
		return found
	}
	if len(markers()) != 2 {
		t.Fatalf("the fixture's markers are %v", markers())
	}
	w.guest("unfinished").both("metadata/managed[@unfinished]")
	w.requireXML("NAME-unfinished", "unfinished=")

	w.WriteFile("unfinished.tf", w.expand(contentOf(t, releases+"/unfinished.tf")))
	w.require(w.Apply(), "4 added, 0 changed, 0 destroyed")
	if len(markers()) != 0 {
		t.Fatalf("markers are left: %v", markers())
	}
	requireBytes(t, releasePool+"/uploading", releaseImages["big"])
	w.guest("unfinished").both("!metadata/managed[@unfinished]")
	w.reject(w.virsh("net-dumpxml", "--inactive", "NAME-unfinished"), "unfinished=")
}

func (w upgrade) requireMarksKeptByAnUpdate() {
	marks := func() map[string]string {
		return map[string]string{
			"running": w.guest("running").stored().at("metadata"),
			"stopped": w.guest("stopped").stored().at("metadata"),
			"network": parseDomainXML(w.t, w.virsh("net-dumpxml", "--inactive", "NAME")).at("metadata"),
		}
	}
	before := marks()
	w.WriteFile("edit_override.tf", `
resource "libvirt_domain" "running" { description = "edited" }
resource "libvirt_domain" "stopped" { description = "edited" }
resource "libvirt_network" "net" {
  dns {
    hosts {
      ip       = "10.101.0.5"
      hostname = "edited"
    }
  }
}`)
	w.require(w.Apply(), "0 added, 3 changed, 0 destroyed")
	// An update may add to a mark, so only its attributes and texts are looked for.
	values := regexp.MustCompile(`[\w-]+="[^"]*"|>\w[^<]*<`)
	for object, mark := range marks() {
		w.require(mark, values.FindAllString(before[object], -1)...)
	}
}
