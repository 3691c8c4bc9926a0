package wait

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/guest"
	"terraform-provider-libvirt/libvirt/internal/session"
)

// cloudInitResult is written when cloud-init has finished, anew at each boot.
const cloudInitResult = "/run/cloud-init/result.json"

func cloudInitCondition(g guest.Guest) condition {
	var (
		asked    time.Time
		answered bool
	)
	return condition{
		attribute: "wait_for.0.cloud_init", goal: "cloud-init to finish",
		check: func(ctx context.Context) (bool, error) {
			if time.Since(asked) < slowSourceInterval {
				return false, nil
			}
			content, err := g.ReadFile(ctx, cloudInitResult)
			asked = time.Now()
			// These are the agent's words, which no locale changes.
			if session.IsRefusal(err) && (strings.Contains(err.Error(), "has been disabled") || strings.Contains(err.Error(), "not allowed")) {
				return false, fmt.Errorf("the guest's agent does not let files be read; allow guest-file-open, -read and -close in it: %w", err)
			}
			answered = answered || err == nil || session.IsRefusal(err) && strings.Contains(err.Error(), cloudInitResult)
			if err != nil {
				return false, session.IgnoreRefusal(err)
			}
			return cloudInitOutcome(content)
		},
		explain: func(context.Context) string {
			if !answered {
				return "the guest agent never answered; install qemu-guest-agent in the image, or through user data"
			}
			return "the agent answers, but " + cloudInitResult + " does not exist: cloud-init is still running, or is absent or disabled"
		},
	}
}

func cloudInitOutcome(content []byte) (finished bool, err error) {
	var result struct {
		V1 *struct{ Errors []string }
	}
	// A file that does not parse is still being written.
	if json.Unmarshal(content, &result) != nil || result.V1 == nil {
		return false, nil
	}
	if len(result.V1.Errors) > 0 {
		return true, fmt.Errorf("cloud-init failed; /var/log/cloud-init-output.log in the guest has more: %s", guest.Printable(strings.Join(result.V1.Errors, "; ")))
	}
	return true, nil
}
