package guest

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"libvirt.org/go/libvirtxml"

	"terraform-provider-libvirt/libvirt/internal/session"
)

// quotedPath takes the quotes of libvirt's translations too.
var quotedPath = regexp.MustCompile(`['"„“«»‘「]\s*(/[^'"“”«»’」]*[^'"“”«»’」\s])`)

// qemuPath is for the few messages, such as those of fw_cfg and 9p, in which QEMU puts a path without quotes.
var qemuPath = regexp.MustCompile(`[ =](/[^\s:,]+)`)

// explainDenial adds the likely causes to a "Permission denied" for a guest's file. Other errors pass unchanged.
func explainDenial(ctx context.Context, h *Host, err error) error {
	file := deniedPath(err)
	if file == "" || strings.HasPrefix(file, "/dev/kvm") {
		return err
	}
	caps, capsErr := h.Capabilities(ctx)
	if capsErr != nil {
		return err
	}
	// libvirt's own calls are not subject to a guest's profile or label.
	byQEMU := session.Errno(err) == 0
	causes := denialCauses(file, caps.Host.SecModel, byQEMU)
	return fmt.Errorf("%w\n\nQEMU may not open %s on the host. The likely causes, in order:\n- %s", err, file, strings.Join(causes, "\n- "))
}

// deniedPath returns the file that QEMU's user was kept from, if that is what the error says.
func deniedPath(err error) string {
	if !session.IsRefusal(err) {
		return ""
	}
	message := err.Error()
	if errno := session.Errno(err); errno != session.EACCES && errno != session.EPERM {
		// libvirt runs QEMU in the C locale, so these words are English on every host.
		before, _, denied := strings.Cut(message, "Permission denied")
		if !denied {
			return ""
		}
		message = before[strings.LastIndex(before, "\n")+1:]
	}
	for _, pattern := range []*regexp.Regexp{quotedPath, qemuPath} {
		if found := pattern.FindAllStringSubmatch(message, -1); found != nil {
			return found[len(found)-1][1]
		}
	}
	return ""
}

func denialCauses(file string, models []libvirtxml.CapsHostSecModel, byQEMU bool) []string {
	user, directory := "QEMU_USER", path.Dir(file)
	var confinement []string
	for _, model := range models {
		switch {
		case model.Name == "dac" && len(model.Labels) > 0:
			user, _, _ = strings.Cut(strings.TrimPrefix(model.Labels[0].Value, "+"), ":")
		case model.Name == "apparmor" && byQEMU:
			confinement = append(confinement, fmt.Sprintf("AppArmor forbids it: journalctl -k shows apparmor=\"DENIED\" then. "+
				"libvirt allows a guest only the files that its definition names. To allow this one to all guests, "+
				"add the line `%q rwk,` to /etc/apparmor.d/local/abstractions/libvirt-qemu.", file))
		case model.Name == "selinux":
			confinement = append(confinement, fmt.Sprintf("SELinux forbids it: ausearch -m avc shows that. Label the directory with "+
				"semanage fcontext -a -t virt_image_t '%s(/.*)?' and restorecon -R, or for NFS run setsebool -P virt_use_nfs on.", directory))
		}
	}
	causes := []string{
		fmt.Sprintf("The mode of a directory keeps QEMU's user (%s) out, as that of a home directory does. namei -l %s shows which one. "+
			"Run setfacl -m u:%[1]s:x on it, or keep the pool under /var/lib/libvirt.", user, file),
		fmt.Sprintf("It is on NFS with root squash, so libvirt cannot give the file to QEMU's user. "+
			"Make user %s the owner of the export and its files, or export it with no_root_squash.", user),
	}
	if strings.HasPrefix(file, "/dev/") {
		return append(confinement, fmt.Sprintf("The device's owner and mode keep QEMU's user (%s) out. A udev rule can change them.", user))
	}
	// The distribution's own directories let QEMU in.
	if strings.HasPrefix(file, "/var/lib/libvirt/") {
		return append(confinement, causes...)
	}
	return append(append(causes[:1:1], confinement...), causes[1])
}
