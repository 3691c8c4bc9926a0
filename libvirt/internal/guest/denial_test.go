package guest

import (
	"errors"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

func TestDeniedPath(t *testing.T) {
	for message, want := range map[string]string{
		`exited: qemu: -blockdev {"driver":"file","filename":"/srv/a b"}: Could not open '/srv/a b': Permission denied`:      "/srv/a b",
		"Fehler: warning about '/other'\nqemu: -fw_cfg name=opt/x,file=/srv/a.ign: can't load /srv/a.ign: Permission denied": "/srv/a.ign",
		"Could not open '/srv/a': No such file or directory":                                                                 "",
		"Could not access KVM kernel module: Permission denied":                                                              "",
	} {
		if got := deniedPath(libvirt.Error{Code: uint32(libvirt.ErrInternalError), Message: message}); got != want {
			t.Errorf("%s: got %q, want %q", message, got, want)
		}
	}
	if got := deniedPath(errors.New("open '/home/me/.ssh/id': Permission denied")); got != "" {
		t.Errorf("an error of this machine's is blamed on QEMU: %s", got)
	}
}

func TestDenialCausesFitTheHost(t *testing.T) {
	dac := libvirtxml.CapsHostSecModel{Name: "dac", Labels: []libvirtxml.CapsHostSecModelLabel{{Value: "+107:+108"}}}
	for _, c := range []struct {
		file, model string
		byQEMU      bool
		want        []string
	}{
		{"/home/a/disk", "none", true, []string{"setfacl -m u:107:x", "root squash"}},
		{"/home/a/disk", "apparmor", true, []string{"namei -l /home/a/disk", `"/home/a/disk" rwk,`, "root squash"}},
		{"/home/a/disk", "apparmor", false, []string{"mode of a directory", "root squash"}},
		{"/var/lib/libvirt/a/disk", "selinux", true, []string{"virt_image_t '/var/lib/libvirt/a(/.*)?'", "mode of a directory", "root squash"}},
		{"/dev/vg/disk", "apparmor", true, []string{"AppArmor", "udev"}},
	} {
		got := denialCauses(c.file, []libvirtxml.CapsHostSecModel{{Name: c.model}, dac}, c.byQEMU)
		for i, want := range c.want {
			if len(got) != len(c.want) || !strings.Contains(got[i], want) {
				t.Errorf("%+v: got %q", c, got)
			}
		}
	}
}
