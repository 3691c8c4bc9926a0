package wait

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/domain/nics"
	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// diagnose explains a wait that failed.
func diagnose(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, c condition, cause error, began time.Time, console *guest.ConsoleRecording) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return report.Errorf(c.attribute, "waiting for %s: %w", c.goal, ctx.Err())
	}
	timedOut := ctx.Err() != nil
	// The evidence is worth only a short wait.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()

	var evidence []string
	switch {
	case timedOut:
		cause = context.DeadlineExceeded
		// A shutdown, or other guests' restarts, may have left the guest little of its timeout.
		evidence = append(evidence, fmt.Sprintf("The guest had %s for that.", time.Since(began).Round(time.Second)), "Likely cause: "+c.explain(ctx)+".")
		if live, err := g.ReadLive(ctx); err == nil {
			evidence = append(evidence, knownTraps(live)...)
		}
	case errors.Is(cause, errStopped):
		evidence = append(evidence, fmt.Sprintf("Likely cause: the guest crashed or powered itself off, or its disk's pool is full. "+
			"QEMU's log on the host, libvirt/qemu/%s.log, has more.", spec.Name))
	}
	evidence = append(evidence, console.LastLines(spec))
	if path, err := g.Screenshot(ctx); err == nil {
		evidence = append(evidence, "Screenshot: "+path)
	} else if !session.IsRefusal(err) {
		// The daemon refuses if the guest has no screen, or has stopped.
		evidence = append(evidence, "No screenshot could be taken: "+err.Error())
	}
	return report.Errorf(c.attribute, "waiting for %s: %w\n\n%s", c.goal, cause, strings.Join(evidence, "\n\n"))
}

// knownTraps names what in a running guest's definition is known to leave some guests without a network.
func knownTraps(live *xmlgen.Definition) (traps []string) {
	if running := live.Spec(); running.CloudInit != "" && running.CloudInitBus == "sata" {
		traps = append(traps, "The cloud-init disk is on SATA, which a kernel without an AHCI driver, such as that of "+
			`Debian's genericcloud image, cannot see. cloud-init then sets up neither network nor users. Set cloudinit_bus = "scsi".`)
	}
	if live.UsesPasst() {
		traps = append(traps, "Ports are forwarded by passt, which gives the guest no address if the host has no default route. Check with ip route there.")
	}
	return traps
}

func explainNoAddress(ctx context.Context, g guest.Guest, spec *xmlgen.Domain, nic xmlgen.NIC) string {
	info, _ := nics.NetworkOf(ctx, g.Host, nic)
	servesDHCP := info != nil && info.ServesDHCP()
	var causes []string
	if isSilent(ctx, g, nic) {
		causes = append(causes, "the guest sent no packet on this NIC, so it did not boot, or never brought the NIC up")
	} else if servesDHCP {
		causes = append(causes, "the guest sends packets but got no lease; it may not ask for DHCP on this NIC, or the host's firewall may drop the requests")
	}
	switch {
	case info != nil && info.TakesReservations() && !servesDHCP:
		causes = append(causes, fmt.Sprintf("network %q has no DHCP; enable it, or give the guest a static address and set qemu_agent", info.Name))
	case !servesDHCP && !spec.QemuAgent:
		causes = append(causes, "libvirt sees no leases on a bridged or user NIC, and qemu_agent is not set; set it, and run qemu-guest-agent in the guest")
	case !servesDHCP:
		causes = append(causes, "the guest agent reported no usable address; check that qemu-guest-agent runs, and that a DHCP server serves this NIC")
	}
	return strings.Join(causes, "; and ")
}

func isSilent(ctx context.Context, g guest.Guest, nic xmlgen.NIC) bool {
	live, err := g.ReadLive(ctx)
	if err != nil || live.HostDeviceOf(nic.MAC) == "" {
		return false
	}
	sent, err := session.Read(ctx, g.Host, func(l *libvirt.Libvirt) (int64, error) {
		_, _, _, _, _, packets, _, _, err := l.DomainInterfaceStats(g.Handle, live.HostDeviceOf(nic.MAC))
		return packets, err
	})
	return err == nil && sent == 0
}
