package session

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/scripts/labtest"
)

func encodeError(random *rand.Rand, answer libvirt.Error, int1 int32) xdr {
	x := xdr(nil).word(answer.Code).word(18).word(1).text(answer.Message).word(2)
	if random.IntN(2) == 0 {
		x = x.word(0)
	} else {
		x = x.word(1).text("guest").hyper(1).hyper(2).word(3)
	}
	for range 3 {
		if length := random.IntN(10); length == 0 {
			x = x.word(0)
		} else {
			x = x.word(1).text(strings.Repeat("s", length))
		}
	}
	return x.word(uint32(int1)).word(0).word(0)
}

func TestOnlySystemErrorsHaveAnErrno(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 200 {
		code, int1, want := libvirt.ErrSystemError, random.Int32N(140)-1, HostErrno(0)
		if i%4 == 0 {
			code = libvirt.ErrXMLDetail
		} else {
			want = HostErrno(max(int1, 0))
		}
		answer := libvirt.Error{Code: uint32(code), Message: fmt.Sprint("Gerät ", i)}
		payload := encodeError(random, answer, int1)
		for cut := range len(payload) - 8 {
			if err := remoteError(payload[:cut]); err == nil || Errno(err) != 0 && Errno(err) != want {
				t.Fatalf("cut at %d, %v has the errno %d", cut, err, Errno(err))
			}
		}
		err := fmt.Errorf("wrapped: %w", remoteError(payload))
		if !Is(err, code) || err.Error() != "wrapped: "+answer.Message || Errno(err) != want {
			t.Fatalf("%v has the errno %d, want %d", err, Errno(err), want)
		}
	}
	if Errno(nil) != 0 {
		t.Error("success has an errno")
	}
}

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
