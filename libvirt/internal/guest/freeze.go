package guest

import (
	"context"
	"time"
)

// freezePatience is how long a guest gets to flush its caches. libvirt's own call for a freeze would wait for ever.
const freezePatience = time.Minute

// IsFrozen asks the agent whether the guest's file systems are frozen.
func (g Guest) IsFrozen(ctx context.Context) (bool, error) {
	status, err := askAgent[string](ctx, g, "guest-fsfreeze-status", agentArguments{})
	return status == "frozen", err
}

// Freeze returns how many file systems it froze. After an error, any of them may be frozen.
func (g Guest) Freeze(ctx context.Context) (int, error) {
	return askAgentWithin[int](ctx, g, freezePatience, "guest-fsfreeze-freeze", agentArguments{})
}

// Thaw returns how many file systems were frozen.
func (g Guest) Thaw(ctx context.Context) (int, error) {
	return askAgent[int](ctx, g, "guest-fsfreeze-thaw", agentArguments{})
}
