package migrate

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/dustin/go-humanize"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/xmlgen"
)

func (r route) migrateLive(ctx context.Context, c *moveCheck) error {
	defer r.source.DropCached()
	defer r.target.DropCached()
	live, err := r.source.ReadLive(ctx)
	if err != nil {
		return err
	}
	for _, volume := range c.cargo {
		if err := r.readyTarget(ctx, volume, live); err != nil {
			return fmt.Errorf("copying %s: %w", volume.Source.Path, err)
		}
	}
	m := migration{route: r, name: live.Name(), moved: c.cargo.moved(), mirrored: c.cargo.mirrored(live)}
	if err := guest.StartDependencies(ctx, r.target.Host, live.WithMoved(m.moved...)); err != nil {
		return err
	}
	stored, err := r.source.ReadMigratable(ctx)
	if err == nil {
		m.stored, err = stored.WithMoved(m.moved...).XML()
	}
	if err != nil {
		return err
	}
	m.flags = libvirt.MigrateLive | libvirt.MigratePersistDest | libvirt.MigrateUndefineSource | libvirt.MigrateAutoConverge | libvirt.MigrateAbortOnError
	if c.override {
		m.flags |= libvirt.MigrateUnsafe
	}
	if !c.status.Power.Running() {
		m.flags |= libvirt.MigratePaused
	}
	if c.TLS {
		m.flags |= libvirt.MigrateTLS
	}
	defer report.LogProgress(ctx, func() string { return m.progress(ctx) })()
	// The daemons tie a migration to its connections: closing them ends it, and the source carries on.
	return r.source.Host.Stream(ctx, func(source *libvirt.Libvirt) error {
		return r.target.Host.Stream(ctx, func(target *libvirt.Libvirt) error { return m.run(ctx, source, target) })
	})
}

// readyTarget makes the file that the guest opens on the new host. libvirt would take any file at that path, and copies no read-only disk.
func (r route) readyTarget(ctx context.Context, volume *storage.Move, live *xmlgen.Definition) error {
	targets := cargo{volume}.mirrored(live)
	if len(targets) == 0 {
		_, err := volume.Copy(ctx)
		return err
	}
	if err := readyMirror(ctx, r.source, targets[0], volume); err != nil {
		return err
	}
	// Recorded any later, it would lengthen the guest's pause.
	return volume.Transit().MarkMirrored(ctx)
}

// A migration is version 3 of libvirt's migration protocol, led by the client, so that the hosts need no credentials for each other.
type migration struct {
	route route
	name  string
	flags libvirt.DomainMigrateFlags
	// stored is the definition that the new host is to keep.
	stored string
	moved  []xmlgen.MovedVolume
	// mirrored are the targets of the disks that QEMU copies.
	mirrored []string
}

func texts(name string, values ...string) (params []libvirt.TypedParam) {
	for _, value := range values {
		params = append(params, libvirt.TypedParam{Field: name, Value: *libvirt.NewTypedParamValueString(value)})
	}
	return params
}

// copying has QEMU copy these disks' own layers. With none, it sets no flag: libvirt would take that for all disks, the shared ones too.
func copying(targets []string) ([]libvirt.TypedParam, libvirt.DomainMigrateFlags) {
	if len(targets) == 0 {
		return nil, 0
	}
	return texts(libvirt.MigrateParamMigrateDisks, targets...), libvirt.MigrateNonSharedInc
}

func (m migration) run(ctx context.Context, source, target *libvirt.Libvirt) error {
	handle := m.route.source.Handle
	params, flags := copying(m.mirrored)
	params, flags = append(params, texts(libvirt.MigrateParamDestName, m.name)...), flags|m.flags
	sending, sendingFlags := m.sendingOptions(source)
	protected := flags | sendingFlags | libvirt.MigrateChangeProtection
	confirm := func(cookie []byte, cancelled int32) error {
		return source.DomainMigrateConfirm3Params(handle, params, cookie, uint32(protected), cancelled)
	}

	cookie, definition, err := source.DomainMigrateBegin3Params(handle, params, uint32(protected))
	if err == nil {
		definition, err = m.arriving(definition)
	}
	if err != nil {
		return err
	}
	params = append(params, texts(libvirt.MigrateParamDestXML, definition)...)
	cookie, address, err := target.DomainMigratePrepare3Params(params, cookie, uint32(flags))
	if err != nil || len(address) == 0 {
		_ = confirm(nil, 1) // closing the connection does the same
		return errors.Join(errors.New("the new host cannot start the guest"), m.explainTLS(err))
	}
	params = append(params, texts(libvirt.MigrateParamURI, address[0])...)
	if err = m.checkPort(ctx, address[0], cookie); err != nil {
		_ = confirm(nil, 1)
	} else {
		performing := slices.Concat(params, sending, texts(libvirt.MigrateParamPersistXML, m.stored))
		cookie, err = source.DomainMigratePerform3Params(handle, nil, performing, cookie, protected)
	}
	if err == nil && !source.IsConnected() {
		// A daemon that restarts now resumes its copy.
		err = libvirt.ErrInterrupted
	}
	if err != nil {
		// If QEMU quit on the target, only that host knows why.
		if _, _, cause := target.DomainMigrateFinish3Params(params, nil, uint32(flags), 1); session.IsRefusal(cause) && !session.Is(cause, libvirt.ErrMigrateFinishOk) {
			err = errors.Join(err, cause)
		}
		return m.explainSending(address[0], err)
	}
	if _, cookie, err = target.DomainMigrateFinish3Params(params, cookie, uint32(flags), 0); err == nil {
		return confirm(cookie, 0)
	}
	// Without an answer the guest may be running on the target, so the source stays paused until that is known.
	if session.IsRefusal(err) {
		_ = confirm(nil, 1) // settle resumes the guest if this does not
	}
	return err
}

// sendingOptions are those of the old host alone, as far as it knows them. Without change protection, the first step only makes libvirt's checks.
func (m migration) sendingOptions(source *libvirt.Libvirt) (params []libvirt.TypedParam, flags libvirt.DomainMigrateFlags) {
	if len(m.mirrored) == 0 {
		return nil, 0
	}
	knows := func(more []libvirt.TypedParam, moreFlags libvirt.DomainMigrateFlags) bool {
		params, flags := copying(m.mirrored)
		_, _, err := source.DomainMigrateBegin3Params(m.route.source.Handle, append(params, more...), uint32(m.flags|flags|moreFlags))
		return err == nil
	}
	// Newer QEMU makes the target allocate each zero unless it is told to look for them.
	if zeros := texts(libvirt.MigrateParamMigrateDisksDetectZeroes, m.mirrored...); knows(zeros, 0) {
		params = zeros
	}
	// The guest's writes then wait for the copy, so that a busy disk cannot outrun it.
	if knows(nil, libvirt.MigrateNonSharedSynchronousWrites) {
		flags = libvirt.MigrateNonSharedSynchronousWrites
	}
	return params, flags
}

// arriving gives the running guest's definition the volumes' new places.
func (m migration) arriving(text string) (string, error) {
	if len(m.moved) == 0 {
		return text, nil
	}
	live, err := xmlgen.ParseDefinition(text)
	if err != nil {
		return "", err
	}
	live = live.WithMoved(m.moved...)
	live.AllowHoles(m.mirrored)
	return live.XML()
}

// checkPort tries the port for the disks from the old host, where the transport can. Behind a firewall that drops packets,
// QEMU would try for minutes, and the guest would stand still meanwhile. Any other failure QEMU meets at once.
func (m migration) checkPort(ctx context.Context, address string, cookie []byte) error {
	const patience = 10 * time.Second
	var offer struct {
		NBD struct {
			Port string `xml:"port,attr"`
		} `xml:"nbd"`
	}
	// libvirt writes the address with or without the slashes.
	host, _, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimPrefix(address, "tcp:"), "//"))
	if err != nil || xml.Unmarshal(cookie, &offer) != nil || offer.NBD.Port == "" || !m.route.source.Host.DialsFromHost() {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := m.route.source.Host.DialTCP(brief, net.JoinHostPort(host, offer.NBD.Port))
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("port %s does not answer within %s", offer.NBD.Port, patience)
	}
	return ctx.Err()
}

func (m migration) explainSending(address string, err error) error {
	if session.IsDropped(err) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("sending it to %s: %w", address, err)
	}
	return fmt.Errorf("sending it to %s: %w\n\nThe old host must reach the new one under that name, on TCP ports 49152 to 49215. "+
		"If it cannot, open them in the firewall, or set migration_host in the new host's qemu.conf to an address that it can reach", address, m.explainTLS(err))
}

func (m migration) explainTLS(err error) error {
	if m.flags&libvirt.MigrateTLS == 0 || !session.IsRefusal(err) {
		return err
	}
	return fmt.Errorf("%w\n\nWith migration_tls, QEMU needs certificates on both hosts, by default in /etc/pki/qemu: "+
		"ca-cert.pem, server-cert.pem, server-key.pem, client-cert.pem and client-key.pem", err)
}

func (m migration) progress(ctx context.Context) string {
	status := fmt.Sprintf("Migrating guest %s to %s", m.name, m.route.target.Host)
	sent, _ := session.SlowRead(ctx, m.route.source.Host, func(l *libvirt.Libvirt) (string, error) {
		_, _, _, total, done, _, _, _, _, _, _, _, err := l.DomainGetJobInfo(m.route.source.Handle)
		if total == 0 {
			return "", err
		}
		return fmt.Sprintf(": %s of %s of its disks and memory done", humanize.IBytes(done), humanize.IBytes(total)), err
	})
	return status + sent
}
