package guest

import (
	"time"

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
