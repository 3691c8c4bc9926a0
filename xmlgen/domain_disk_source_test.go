package xmlgen

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	inCeph = VolumeRef{
		Key: "rbd/a.qcow2", Path: "rbd/a.qcow2", Pool: "ceph", Name: "a.qcow2", Format: FormatRaw,
		Ceph: &Server{Hosts: []string{"mon1", "[fd00::1]:3300"}, Name: "rbd", Username: "u", Secret: someSecret},
	}
	inLUKS = VolumeRef{Key: "/p/e", Path: "/p/e", Pool: "p", Name: "e", Format: FormatRaw, File: true, Secret: someSecret}
	inFile = VolumeRef{Key: "/p/a.qcow2", Path: "/p/a.qcow2", Pool: "p", Name: "a.qcow2", Format: FormatQCOW2, File: true}
)

func TestDisksThatNeedASecret(t *testing.T) {
	spec := &Domain{Disks: volumeDisks(inCeph.Key, inLUKS.Key), TPM: &TPM{EncryptionSecret: someSecret}}
	stored := testDefinition(t, spec, platformWith(inCeph, inLUKS))
	requirePaths(t, stored, "!devices/disk[@type='volume']", "devices/disk/driver[@type='raw']/../source[@protocol='rbd']/host[@name='fd00::1'][@port='3300']",
		"devices/disk/source[@file='/p/e']/encryption[@format='luks'][@engine='qemu']")
	if difference := cmp.Diff([]SecretUse{
		{ID: someSecret, For: "disk vda"}, {ID: someSecret, For: "disk vdb", Encrypts: true, File: "/p/e"}, {ID: someSecret, For: "TPM", Encrypts: true},
	}, stored.Secrets()); difference != "" {
		t.Error(difference)
	}
	if raw := stored.RawDisks(); len(raw) > 0 {
		t.Errorf("the guest is said to write the header of %v", raw)
	}

	// A refresh knows the volumes only from the definition.
	var attached []VolumeRef
	for _, ref := range []VolumeRef{inCeph, inLUKS} {
		found, _ := stored.AsAttached(VolumeRef{Key: ref.Key, Path: ref.Path, Pool: ref.Pool, Name: ref.Name})
		if attached = append(attached, found); !cmp.Equal(found, ref) {
			t.Error(cmp.Diff(ref, found))
		}
	}
	if rendered := testDefinition(t, spec, platformWith(attached...)); !rendered.SameAs(stored) {
		t.Errorf("it renders as\n%s", rendered.root.XML())
	}
}

func TestAMoveLeavesNothingOfTheOldSource(t *testing.T) {
	stored := testDefinition(t, &Domain{Disks: volumeDisks(inFile.Key)}, platformWith(inFile))
	there := stored.WithMoved(MovedVolume{inFile, inCeph})
	requirePaths(t, there, "devices/disk[@type='network']/driver[@type='raw']", "!devices/disk/source[@file]")
	requirePaths(t, there.WithMoved(MovedVolume{inCeph, inFile}), "devices/disk[@type='file']/driver[@type='raw']", "!.//auth", "!.//host", "!.//backingStore")
}

func TestAReplacedVolumeBringsItsOwnEncryption(t *testing.T) {
	plain, spec := inLUKS, &Domain{Disks: volumeDisks(inLUKS.Key)}
	plain.Secret = ""
	for _, c := range [][2]VolumeRef{{plain, inLUKS}, {inLUKS, plain}} {
		before, after := testDefinition(t, spec, platformWith(c[0])), testDefinition(t, spec, platformWith(c[1]))
		patched := before.Release(&c[0], DomainMark{}).Restored(spec.Uses).Patched(after, after, false)
		if got := secretOf(patched.devices("disk")[0]); got != c[1].Secret {
			t.Errorf("the disk has the secret %q, and not %q", got, c[1].Secret)
		}
	}
}

func TestACephDiskOfAStylesheetIsLeftAlone(t *testing.T) {
	const disk = `<disk type="network"><source protocol="rbd" name="rbd/a.qcow2"><host name="theirs"/></source><target dev="vda"/></disk>`
	styled, err := ParseDefinition("<domain><devices>" + disk + "</devices></domain>")
	if err != nil {
		t.Fatal(err)
	}
	attachVolumesByPath(styled, platformWith(inCeph))
	if !strings.Contains(styled.root.XML(), "theirs") || len(styled.DiskLocks()) > 0 || len(styled.AttachmentsOf(&inCeph)) != 1 {
		t.Error(styled.root.XML())
	}
	if ours := testDefinition(t, &Domain{Disks: volumeDisks(inCeph.Key)}, platformWith(inCeph)); len(ours.DiskLocks()) != 1 {
		t.Error("two guests may write to one image")
	}
}
