package domain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"terraform-provider-libvirt/libvirt/internal/domain"
	"terraform-provider-libvirt/libvirt/internal/domain/disks"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// A stage is when the host would refuse a guest.
type stage int

const (
	atDefine stage = iota
	atStart
)

// A fault is something in a domain that libvirt or QEMU refuses, on any host.
type fault struct {
	stage          stage
	attribute, why string
}

// planFaults refuses the faults that would fail this apply, and warns of the others.
func planFaults(ctx context.Context, p *tfkit.Plan, before, after *xmlgen.Domain) error {
	config, exists := p.Config(), p.Id() != ""
	if exists && isReplaced(p) {
		// Terraform plans the new guest apart.
		return nil
	}
	styled := after.XSLT() != "" || !config.Knows("xml")
	starts := after.Running && !(exists && before.Running)
	restarts := after.Running && config.Knows("restart_on_change") && !decodePolicy(config).NoRestart
	var had []fault
	if exists {
		had = faultsOf(before, tfkit.Raw{})
	}

	if after.CloudInitBus == "ide" && lacksIDE(after) {
		warnOfNoEffect(ctx, "cloudinit_bus", "this machine type has no IDE, so the drive is on its usual bus")
	}

	var errs []error
	for _, f := range faultsOf(after, config) {
		// A guest may have a fault in state alone: classic stored edits without applying them, and an imported guest has more than state shows.
		isNew := !slices.ContainsFunc(had, func(old fault) bool { return old.why == f.why })
		if isNew && !styled && (f.stage == atDefine || starts || restarts) {
			errs = append(errs, report.Errorf(f.attribute, "%s", f.why))
		} else {
			report.Warnf(ctx, "Guest may not start", "%s of %q: %s.", f.attribute, after.Name, f.why)
		}
	}
	if len(errs) > 0 || p.Host == nil || p.Move != nil || !config.Knows("xml", "name") {
		return errors.Join(errs...)
	}
	return disks.WarnOfChange(ctx, p.Host, disks.Change{Before: before, After: withKnownDisks(after, config), Leaving: p.Log.RemovedGuests.Has})
}

// planHardware asks the host about pins, CPU features and memory that the change needs of it. A new guest's host need not answer yet.
func planHardware(ctx context.Context, p *tfkit.Plan, before, after *xmlgen.Domain) error {
	if p.Host == nil || p.Id() != "" && isReplaced(p) {
		return nil
	}
	if p.Move != nil {
		before = new(xmlgen.Domain)
	}
	// What is unknown would read as the SDK's placeholder.
	known := *after
	written := decode(p.Config())
	known.CopyFrom(written, "cpu", "numa", "hugepages")
	err := domain.CheckHardware(ctx, p.Host, before, &known)
	if _, refused := errors.AsType[*report.Error](err); refused {
		return err
	}
	resized := before.HugePages != known.HugePages || before.MemoryLimit() != known.MemoryLimit() || !before.SameIn(&known, "numa")
	if err == nil && known.Running && (resized || !before.Running) && p.Config().Knows("memory", "max_memory", "numa") {
		var running *xmlgen.Domain
		if before.Running {
			running = before
		}
		// Other guests of this plan may give theirs back first, so only the apply refuses.
		if short, refused := errors.AsType[*report.Error](domain.CheckFreePages(ctx, p.Host, &known, running)); refused {
			report.Warnf(ctx, "Too few huge pages", "%v.", short)
		}
	}
	return nil
}

// withKnownDisks empties the disks that are not wholly known yet, and keeps their places.
func withKnownDisks(spec *xmlgen.Domain, config tfkit.Raw) *xmlgen.Domain {
	known := *spec
	known.Disks = slices.Clone(spec.Disks)
	for i := range known.Disks {
		if !config.Get("disk").At(i).IsKnown() {
			known.Disks[i] = xmlgen.Disk{}
		}
	}
	return &known
}

// faultsOf reads unknown values as unset, and asks the configuration wherever that could make a fault of nothing.
func faultsOf(spec *xmlgen.Domain, config tfkit.Raw) []fault {
	return slices.Concat(machineFaults(spec, config), diskFaults(spec, config), nicFaults(spec, config), deviceFaults(spec, config))
}

type faults []fault

func (f *faults) add(found bool, when stage, attribute, why string) {
	if found {
		*f = append(*f, fault{when, attribute, why})
	}
}

func machineFaults(spec *xmlgen.Domain, config tfkit.Raw) (found faults) {
	noKernel := spec.Kernel == "" && config.Knows("kernel")
	found.add(noKernel && spec.KernelArguments() != "", atStart, "cmdline", "QEMU passes it only to a kernel that it boots itself; set kernel, or remove cmdline")
	found.add(noKernel && spec.Initrd != "", atStart, "initrd", "QEMU loads it only with a kernel that it boots itself; set kernel, or remove initrd")
	found.add(spec.Firmware != "" && spec.Firmware != xmlgen.EFI && path.Base(spec.Firmware) == spec.Firmware, atStart, "firmware",
		fmt.Sprintf(`%q is neither "efi" nor the path of a firmware file; for BIOS, leave it unset`, spec.Firmware))
	found.add(spec.GuestOS != "" && spec.Arch != "" && !xmlgen.IsX86(spec.Arch), atDefine, "guest_os", "its settings are those of a PC, and this guest is "+spec.Arch+"; remove it")
	if cpu := spec.CPU; cpu != nil {
		found.add(!slices.Contains([]string{"", "custom", "host-model", "host-passthrough", "maximum"}, cpu.Mode), atDefine, "cpu.0.mode",
			fmt.Sprintf("%q is not one of: host-model, host-passthrough, maximum, custom; the name of a CPU goes in model", cpu.Mode))
		found.add(cpu.Mode == "host-passthrough" && spec.Type == "qemu", atStart, "cpu.0.mode",
			`host-passthrough needs KVM, and this guest is emulated; use "maximum"`)
	}
	return found
}

func lacksIDE(spec *xmlgen.Domain) bool {
	family := xmlgen.MachineFamily(spec.Machine)
	return family == "q35" || family == "virt" || family == "" && spec.SecureBoot
}

func diskFaults(spec *xmlgen.Domain, config tfkit.Raw) (found faults) {
	for i, disk := range spec.Disks {
		at, block := fmt.Sprintf("disk.%d", i), config.Get("disk").At(i)
		isHardDisk := !disk.IsCDROM() && block.Knows("cdrom", "file", "url")
		found.add(isHardDisk && disk.ReadOnly && (disk.Bus == "ide" || disk.Bus == "sata"), atDefine, at+".readonly",
			"IDE and SATA have no read-only disks; use another bus, or cdrom = true")
		found.add(isHardDisk && disk.Bus == "ide" && lacksIDE(spec), atDefine, at+".bus", `this machine type has no IDE; use "sata" or "virtio"`)
		found.add(disk.Bus == "usb" && disk.Source() == "" && block.IsKnown(), atStart, at+".bus", `a USB drive cannot be empty; use "scsi" or "sata"`)
		if address, err := xmlgen.ParseDiskURL(disk.URL); err == nil && disk.VolumeID == "" && block.IsKnown() {
			found.add(isHardDisk && !disk.ReadOnly && slices.Contains([]string{"http", "https", "ftp", "ftps"}, address.Scheme), atStart, at+".url",
				"QEMU cannot write to such a URL; set readonly = true or cdrom = true, or make it the source of a libvirt_volume")
		}

		writesToo := func(other xmlgen.Disk) bool {
			return other.Source() == disk.Source() && !other.IsCDROM() && !other.ReadOnly
		}
		writesFile := isHardDisk && !disk.ReadOnly && cmp.Or(disk.VolumeID, disk.File) != ""
		found.add(writesFile && config.Knows("disk") && slices.ContainsFunc(spec.Disks[:i], writesToo), atStart, at,
			"an earlier disk has the same source, which QEMU opens only once for writing; remove one of them")
	}
	return found
}

func nicFaults(spec *xmlgen.Domain, config tfkit.Raw) (found faults) {
	var listening []xmlgen.PortForward
	for i, nic := range spec.NICs {
		at := fmt.Sprintf("network_interface.%d", i)
		if !config.Get("network_interface").At(i).IsKnown() || nic.OnNetwork() || nic.Bridge != "" {
			continue
		}
		shared := cmp.Or(nic.VEPA, nic.Private, nic.Macvtap) != ""
		found.add(nic.MTU != 0 && (shared || nic.Passthrough != ""), atDefine, at+".mtu", "a macvtap NIC has the MTU of the host's NIC; set it there")
		found.add(nic.VLAN != 0 && shared, atStart, at+".vlan", "macvtap tags only in passthrough mode; name a VLAN interface of the host instead")
		for j, forward := range nic.PortForwards {
			forward = forward.Complete()
			forward.GuestPort = 0
			found.add(slices.Contains(listening, forward), atStart, fmt.Sprintf("%s.port_forward.%d.host_port", at, j),
				fmt.Sprintf("another forward listens on port %d too; give each its own", forward.HostPort))
			listening = append(listening, forward)
		}
	}
	return found
}

func deviceFaults(spec *xmlgen.Domain, config tfkit.Raw) (found faults) {
	if g := spec.Graphics; g != nil && config.Knows("graphics") {
		found.add(g.Type == "vnc" && !g.Autoport && g.Port == 0 && g.ListenType == "address", atStart, "graphics.0.autoport",
			"without it VNC has no port to listen on; remove autoport, or set port")
		found.add(g.ListenType == "network", atDefine, "graphics.0.listen_type", `libvirt needs the network's name, which only a stylesheet can add; use "address"`)
	}
	for i, console := range spec.Consoles {
		found.add(i > 0 && console.TargetType == "serial", atDefine, fmt.Sprintf("console.%d.target_type", i),
			`only the first console can be serial; put it first, or use "virtio"`)
	}
	if w := spec.Watchdog; w != nil && config.Knows("machine", "secure_boot") {
		family := xmlgen.MachineFamily(spec.Machine)
		found.add(w.Model == "ib700" && lacksIDE(spec) || w.Model == "itco" && family != "" && family != "q35", atDefine, "watchdog.0.model",
			fmt.Sprintf("this machine type has no %s; use i6300esb", w.Model))
	}
	if tpm := spec.TPM; tpm != nil && tpm.BackendType == "emulator" {
		found.add(!slices.Contains([]string{"", "1.2", "2.0"}, tpm.Version), atDefine, "tpm.0.backend_version", fmt.Sprintf(`%q is neither "1.2" nor "2.0"`, tpm.Version))
		found.add(tpm.Version == "1.2" && tpm.Model == "tpm-crb", atDefine, "tpm.0.backend_version", `tpm-crb is always version 2.0; for 1.2, use model = "tpm-tis"`)
	}
	return found
}
