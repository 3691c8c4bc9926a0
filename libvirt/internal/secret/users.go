package secret

import (
	"context"
	"fmt"
	"slices"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

// Users are what is encrypted with a secret. A pool or a disk that logs in to Ceph with it is none: a wrong key loses nothing.
type Users struct {
	// Files can be tried with another value. Devices, such as a TPM, cannot.
	Files, Devices []string
}

func (u Users) IsEmpty() bool  { return len(u.Files)+len(u.Devices) == 0 }
func (u Users) String() string { return report.FirstFew(slices.Concat(u.Files, u.Devices)) }

// UsersOf searches the host's pools and guests.
func UsersOf(ctx context.Context, h *guest.Host, id string) (users Users, err error) {
	volumes, err := storage.EncryptedWith(ctx, h.Storage, id)
	if err != nil {
		return users, err
	}
	for _, volume := range volumes {
		users.Files = append(users.Files, volume.Path)
	}
	guests, err := h.ReadDomains(ctx, 0, libvirt.DomainXMLInactive)
	for _, g := range guests {
		definition, err := xmlgen.ParseDefinition(g.XML)
		if err != nil {
			return users, err
		}
		for _, use := range definition.Secrets() {
			switch {
			case use.ID != id || !use.Encrypts || slices.Contains(users.Files, use.File):
			case use.File != "":
				users.Files = append(users.Files, use.File)
			default:
				users.Devices = append(users.Devices, fmt.Sprintf("the %s of guest %q", use.For, g.Name))
			}
		}
	}
	return users, err
}

// CheckFiles refuses a value that does not open each of the files.
func (u Users) CheckFiles(ctx context.Context, h *guest.Host, value []byte) error {
	for _, file := range u.Files {
		if opens, err := storage.Opens(ctx, h.Storage, file, value); session.IgnoreNotFound(err, session.Volume) != nil {
			return fmt.Errorf("%s is encrypted with this secret, and nothing shows that the new value opens it: %w", file, err)
		} else if err == nil && !opens {
			return fmt.Errorf("%s is encrypted with this secret, and the new value does not open it, so the host was not given it. "+
				"Use the value that it was made with. To change a volume's key, clone the volume with another secret", file)
		}
	}
	return nil
}
