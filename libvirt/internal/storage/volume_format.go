package storage

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// storedFormat is the format that an image gets in a pool of files. It keeps its own wherever that can serve.
func storedFormat(header image.Header, asked string, size uint64) (format string, converted bool, err error) {
	if header.Format == xmlgen.FormatQCOW2 || header.IsFlat() {
		// Many configurations name a format that their source never had.
		return header.Format, false, nil
	}
	if !slices.Contains(xmlgen.FileFormats(), asked) || asked == xmlgen.FormatISO {
		asked = ""
	}
	format = header.Format
	if header.ReadOnly {
		format = xmlgen.FormatQCOW2
	}
	format, err = copyFormat(format, asked, size, header.DiskSize)
	return format, format != header.Format || header.ReadOnly, err
}

// copyFormat is the format of a copy that is then grown from the capacity to the size.
func copyFormat(original, asked string, size, capacity uint64) (string, error) {
	format := cmp.Or(asked, original)
	switch {
	case size <= capacity || xmlgen.CanGrow(format):
		return format, nil
	case asked == "":
		return xmlgen.FormatQCOW2, nil
	}
	return "", report.Errorf("format", "a %s volume cannot be grown from %d to %d bytes; set format = \"qcow2\", or remove size", format, capacity, size)
}

// formatFor says what the volume is stored as, and whether that takes a conversion on the host.
func (b *volumeBuilder) formatFor(content *image.Content, spec VolumeSpec) (format string, converted bool, err error) {
	if !content.MayFit(spec.Size) {
		return "", false, checkSize(spec.Size, content.DiskSize, "image")
	}
	if b.files {
		return storedFormat(content.Header, spec.Format, spec.Size)
	}
	// A device cannot grow as it is written, so content of unknown length is staged too. Ceph takes no upload at all.
	return xmlgen.FormatRaw, b.ceph != nil || !content.IsFlat() || max(spec.Size, content.Length) == 0, nil
}

// CheckFileFormat refuses the formats that people ask for and that libvirt cannot make.
func CheckFileFormat(format string) error {
	switch strings.ToLower(format) {
	case "vhdx":
		return report.Errorf("format", "libvirt can neither make nor read VHDX; use qcow2. This turns such an image into one for source:\n\n"+
			"  qemu-img convert -f vhdx -O qcow2 disk.vhdx disk.qcow2")
	case "vhd":
		return report.Errorf("format", "libvirt cannot make %q; its name for a VHD image is \"vpc\"", format)
	}
	return nil
}

// warnIfVHDX goes by the name, since libvirt takes such a file for raw, and its content is a guest's to choose.
func warnIfVHDX(ctx context.Context, volume *xmlgen.Volume) {
	if volume.File && volume.Format == xmlgen.FormatRaw && strings.EqualFold(path.Ext(volume.Name), ".vhdx") {
		report.Warnf(ctx, "A volume may be a VHDX image", "libvirt cannot read VHDX, so %s is taken for raw, and a guest would not see the disk in it. %s",
			volume.Path, image.ConversionAdvice("vhdx", volume.Name))
	}
}

func headerOf(ctx context.Context, h *Host, volume *xmlgen.Volume) (image.Header, error) {
	head, err := download(ctx, h, handleOf(volume), 0, image.HeadLength)
	if err != nil {
		return image.Header{}, err
	}
	return image.ReadHeader(head)
}

// refuseExtents refuses a VMDK that is only a list of other files. QEMU opens those without libvirt's knowledge,
// and a guest can write such a list into its raw volume.
func refuseExtents(ctx context.Context, h *Host, volume *xmlgen.Volume) error {
	if !volume.File || volume.Format != xmlgen.FormatVMDK {
		return nil
	}
	header, err := headerOf(ctx, h, volume)
	if err == nil && header.Format == xmlgen.FormatVMDK && header.DiskSize == 0 {
		return fmt.Errorf("%s is a VMDK with no data of its own, which would show other files of the host to the guest. %s",
			volume.Path, image.ConversionAdvice(xmlgen.FormatVMDK, volume.Name))
	}
	return err
}
