package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// QEMU takes seconds to make or to open a LUKS volume, so these tests have few.

const encrypted = "encryption { secret_id = libvirt_secret.key.id }"

// decrypted returns the disk in an encrypted file.
func decrypted(t *testing.T, file, format, passphrase string) []byte {
	t.Helper()
	options := map[string]string{"qcow2": "driver=qcow2,encrypt.key-secret=s", "raw": "driver=luks,key-secret=s"}[format]
	plain := filepath.Join(t.TempDir(), "plain")
	labtest.Run(t, "qemu-img", "convert", "-U", "--object", "secret,id=s,data="+passphrase, "--image-opts", options+",file.filename="+file, plain)
	return fileBytes(t, plain)
}

func requireNoPlainCopy(t *testing.T, directory string, part []byte) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(directory, "*"))
	for _, file := range files {
		if bytes.Contains(fileBytes(t, file), part) {
			t.Fatalf("%s has a plain part of the disk", file)
		}
	}
}

func TestEncryptedImage(t *testing.T) {
	t.Parallel()
	w, relay := labtest.NewWorkspace(t), labtest.NewRelay(t, "kvm-a:16509", labtest.Link{})
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	disk, pool := slices.Concat(noiseOf(mebibyte), make([]byte, mebibyte), bytes.Repeat([]byte("plain text"), 512)), filepath.Join(w.Dir, "pool")
	labtest.Run(t, "qemu-img", "convert", "-c", "-O", "qcow2", w.WriteFile("disk", string(disk)), filepath.Join(w.Dir, "image"))
	config := func(value, volume string) *labtest.Workspace {
		return w.Config(ownPool+secretHCL("key", value)+volume, w.Dir)
	}
	const volume = "resource \"libvirt_volume\" \"v\" {\nname = \"v\"\npool = libvirt_pool.own.name\nsource = \"image\"\nformat = \"raw\"\nsize = 3145728\n" + encrypted + "\n}\n"
	config("right", "").Run("apply", "-auto-approve")
	secret := secretWith(t, labtest.A, w.Name+"-key")

	t.Log("a kill leaves the staged image, encrypted")
	config("right", volume)
	applyWithFault(t, w, relay, atCall(callSecretSetValue), killing(relay))
	requireEntries(t, pool, stagedFor(w.Name, "v"), scratchName("unfinished", "v"))
	requireNoPlainCopy(t, pool, disk[:64])
	w.Apply()
	requireEntries(t, pool, "v")
	if got := decrypted(t, pool+"/v", "raw", "right"); !bytes.HasPrefix(got, disk) || len(got) != 3*mebibyte {
		t.Fatalf("the volume's %d bytes are not the image's", len(got))
	}
	for line := range strings.Lines(labtest.A.Virsh(t, "secret-list")) {
		text, _ := labtest.A.TryVirsh("secret-dumpxml", strings.Fields(line)[0])
		labtest.RejectText(t, text, pool)
	}

	t.Log("an import finds the secret, and no edit of that locks the volume")
	w.Run("state", "rm", "libvirt_volume.v")
	w.Run("import", "libvirt_volume.v", w.Name+"/v")
	labtest.RequireText(t, w.Run("apply", "-auto-approve"), "0 destroyed")
	config("wrong", volume).PlanFails("value", pool+"/v is encrypted with this secret, and the new value does not open it")
	config("right", volume+volumeOf("copy", "base_volume_id = libvirt_volume.v.id; clone = true")).PlanFails("is encrypted, and its copy would not be")
	config("right", volume+volumeOf("copy", "base_volume_id = libvirt_volume.v.id")).PlanFails("cannot be the base of an overlay")
	output, _ := config("right", volume).Try("plan", "-replace=libvirt_secret.key")
	labtest.RequireText(t, output, "this plan would replace the secret")
	w.Run("state", "rm", "libvirt_volume.v")
	output, _ = w.Try("destroy", "-auto-approve", "-target=libvirt_secret.key")
	labtest.RequireText(t, output, pool+"/v would be locked for good")
	requireSecretValue(t, labtest.A, secret, "right")

	t.Log("a host that has lost the secret takes no other value for it")
	w.Run("state", "rm", "libvirt_secret.key")
	labtest.A.Virsh(t, "secret-undefine", secret)
	w.Config(ownPool+strings.Replace(secretHCL("key", "wrong"), "{", fmt.Sprintf("{\nuuid = %q", secret), 1), w.Dir).ApplyFails("the new value does not open it")
	if err := os.Remove(pool + "/v"); err != nil {
		t.Fatal(err)
	}
	w.Destroy()
	requireNoSecret(t, labtest.A, secret)
}

func TestEncryptedDiskOfAGuest(t *testing.T) {
	p := newSharedHostPair(t)
	id := fmt.Sprintf("00000000-0000-4000-8000-%x", p.Name[len(p.Name)-6:])
	config := func(host, size, more, otherValues string) *labtest.Workspace {
		return p.on(host, fmt.Sprintf(`
resource "libvirt_secret" "key" {
  for_each = { a = "right", %s }
  host     = each.key
  uuid     = %q
  value    = each.value
}
`, otherValues, id)+
			volumeOf("v", "host = local.host; size = "+size+"; encryption { secret_id = libvirt_secret.key[\"a\"].id }; depends_on = [libvirt_secret.key]")+
			guestHCL("host = local.host\nmemory = 32\nshutdown_timeout = 1\n"+disksOn("v"))+more)
	}
	config("a", "1048576", "", "").Apply()
	guest := vm{t, labtest.A, p.Name}
	guest.both("devices/disk/source/encryption[@format='luks']/secret[@uuid='" + id + "']")
	guest.writeInQEMU("-P 65 0 64k")
	want := append(bytes.Repeat([]byte("A"), 64<<10), make([]byte, 2*mebibyte-64<<10)...)

	t.Log("it grows under its guest, and its backup is encrypted")
	const backup = "resource \"libvirt_backup\" \"b\" {\nname = \"NAME\"\nhost = \"a\"\ndomain_id = libvirt_domain.vm.id\n}"
	config("a", "2097152", backup, "").Run("apply", "-auto-approve")
	if !bytes.Equal(decrypted(t, images+p.Name+"-vda.qcow2", "qcow2", "right"), want) {
		t.Fatal("the backup is not the disk")
	}

	t.Log("a snapshot would crash QEMU")
	config("a", "2097152", "resource \"libvirt_snapshot\" \"s\" {\nname = \"s\"\nhost = \"a\"\ndomain_id = libvirt_domain.vm.id\n}", "").ApplyFails("can hold no snapshot")
	guest.requireState("running")

	t.Log("it moves only to a host that has the secret, with the same value")
	config("b", "2097152", "", "").ApplyFails("has no secret " + id)
	labtest.B.RequireNothing(t, p.Name)
	config("b", "2097152", "", `b = "other"`).ApplyFails("does not open", "the guest stays on")
	labtest.B.RequireNothing(t, p.Name)
	config("b", "2097152", "", `b = "right"`).Apply()
	p.requireOnlyOn(labtest.B, p.Name, "running")
	vm{t, labtest.B, p.Name}.virsh("destroy")
	if !bytes.Equal(decrypted(t, fileOn(t, labtest.B, images+p.Name+"-v"), "qcow2", "right"), want) {
		t.Fatal("the moved volume is not the disk")
	}
	p.destroy()
	requireNoSecret(t, labtest.A, id)
	requireNoSecret(t, labtest.B, id)
}
