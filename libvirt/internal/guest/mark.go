package guest

import (
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/xmlgen"
)

// Policy is how a guest may be stopped, and by whom.
type Policy struct {
	// Owner is the only one who may stop it or take its volumes. If it is empty, anyone may.
	Owner string
	// NoRestart saves a change that needs a restart without making one.
	NoRestart bool
	// ShutdownTimeout is in seconds; zero is the default.
	ShutdownTimeout int
	GracefulDestroy bool
}

func PolicyOf(mark xmlgen.DomainMark) Policy {
	return Policy{Owner: mark.Owner, NoRestart: mark.NoRestart, ShutdownTimeout: mark.ShutdownTimeout}
}

// Patience is how long a guest gets to give up a device, a CPU or memory: as long as it gets to shut down.
func (p Policy) Patience() time.Duration {
	if p.ShutdownTimeout > 0 {
		return time.Duration(p.ShutdownTimeout) * time.Second
	}
	return time.Minute
}

// MarkOf returns a copy of the definition's mark, or an empty partial one.
func MarkOf(d *xmlgen.Definition) xmlgen.DomainMark {
	if d.Mark == nil {
		return xmlgen.DomainMark{Partial: true}
	}
	return *d.Mark
}

func GenerationOf(d *xmlgen.Definition) int { return MarkOf(d).Generation }

func CheckOwner(d *xmlgen.Definition, owner string) error {
	return report.CheckOwner(fmt.Sprintf("guest %q", d.Name()), MarkOf(d).Owner, owner)
}

func (g Guest) SetMark(ctx context.Context, mark xmlgen.DomainMark, affect libvirt.DomainModificationImpact) error {
	text, err := mark.XML()
	if err != nil {
		return err
	}
	defer g.DropCached()
	// Every new guest gets one, so it goes on the shared connection.
	if err := g.Host.Write(ctx, g.metadataCall(Metadata{xmlgen.MarkPrefix, xmlgen.MarkNamespace}, text, affect), nil); err != nil {
		return fmt.Errorf("writing the domain's metadata: %w", err)
	}
	return nil
}
