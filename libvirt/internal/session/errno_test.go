package session

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestErrnoOfADaemonThatSpeaksGerman(t *testing.T) {
	t.Parallel()
	host, name := labtest.GermanHost(t), labtest.Name(t)
	h, directory := hostAt(t, string(host)), filepath.Join(labtest.Require(t), "shared", name)
	t.Cleanup(func() { host.Sweep(t, name) })
	host.Virsh(t, "pool-create-as", name, "dir", "--target", directory, "--build")
	host.Virsh(t, "vol-create-as", name, "disk", "0")
	if err := os.RemoveAll(directory); err != nil {
		t.Fatal(err)
	}
	_, onWire := h.OpenUpload(t.Context(), libvirt.StorageVol{Pool: name, Name: "disk", Key: "disk"}, 0, false)
	onShared := h.Write(t.Context(), func(l *libvirt.Libvirt) error {
		pool, err := l.StoragePoolLookupByName(name)
		return cmp.Or(err, l.StoragePoolRefresh(pool, 0))
	}, nil)
	for _, err := range []error{onWire, onShared} {
		if requireFailure(t, err, "nicht gefunden"); Errno(err) != ENOENT {
			t.Errorf("%v has the errno %d", err, Errno(err))
		}
	}
}
