package volume

import (
	"cmp"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func decode(r tfkit.Raw) storage.VolumeSpec {
	spec := storage.VolumeSpec{
		Name: r.String("name"), Pool: cmp.Or(r.String("pool"), volumekit.DefaultPool), Format: r.String("format"), Size: uint64(max(r.Int("size"), 0)),
		XSLT: r.Stylesheet(), Clone: r.Bool("clone"),
		Source: image.Source{Location: r.String("source"), Checksum: r.String("checksum"), KeepPacked: r.String("decompress") == "none"},
		Base:   storage.Base{Key: r.String("base_volume_id"), Name: r.String("base_volume_name")},
		Secret: strings.ToLower(r.Block("encryption").String("secret_id")), Permissions: volumekit.PermissionsOf(r),
	}
	if spec.Base.Name != "" {
		spec.Base.Pool = cmp.Or(r.String("base_volume_pool"), spec.Pool)
	}
	return spec
}

// decodePlanned is decode for a plan, in which an encrypted volume's secret may not be known.
func decodePlanned(config tfkit.Raw) storage.VolumeSpec {
	spec := decode(config)
	if !config.Knows("encryption") {
		spec.Secret = cmp.Or(spec.Secret, storage.UnknownSecret)
	}
	return spec
}

func sameFormat(a, b string) bool {
	flat := []string{"", "none", "unknown", xmlgen.FormatRaw, xmlgen.FormatISO}
	return a == b || slices.Contains(flat, a) && slices.Contains(flat, b)
}

// trustStoredFormat comes first in each operation. It has a raw volume taken for raw, whatever its guest has written to it.
func trustStoredFormat(h *hosts.Host, state tfkit.Raw) {
	trustStoredFormatAt(h, state.String("id"), state)
}

func trustStoredFormatAt(h *hosts.Host, key string, state tfkit.Raw) {
	spec := decode(state)
	isRaw := spec.Format == xmlgen.FormatRaw || spec.Format == xmlgen.FormatISO
	// State does not show what a stylesheet made of the volume, and an encrypted one's header is not its guest's.
	if h == nil || !isRaw || spec.Secret != "" || xmlgen.RestylesFormat(spec.XSLT) {
		return
	}
	if strings.Contains(spec.XSLT, "capacity") {
		spec.Size = 0
	}
	h.Storage.SetRaw(key, spec.Size)
	if spec.Format == xmlgen.FormatRaw {
		h.Storage.SetNotISO(key)
	}
}

// trustOnHolder is trustStoredFormat on the host that has the volume. The one that it goes to may have another file at that path.
func trustOnHolder(s *tfkit.Settings, state tfkit.Raw) {
	if holder, err := s.HostOf(state); err == nil && !state.IsNull() {
		trustStoredFormat(holder, state)
	}
}
