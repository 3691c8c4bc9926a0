package libvirt

import (
	"cmp"
	"context"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/seed"
)

// The SDK's plan step sees old and new values but cannot warn, and its validation can warn but sees no state.
// Terraform validates a resource again, in the same process, after it has refreshed it and after it has
// destroyed it for a replacement. So those two steps leave here what validation needs.
var previousSeeds sync.Map

type seedLocation struct{ host, pool, name string }

type seedSummary struct{ instanceID, userData string }

func summarizeSeed(r raw) (seedLocation, seedSummary) {
	return seedLocation{r.str("host"), cmp.Or(r.str("pool"), defaultPool), r.str("name")},
		seedSummary{seed.InstanceID(r.str("meta_data")), r.str("user_data")}
}

func rememberSeed(state raw) { previousSeeds.Store(summarizeSeed(state)) }

func warnIfSameInstance(ctx context.Context, config raw) {
	location, now := summarizeSeed(config)
	stored, _ := previousSeeds.Load(location)
	before, existed := stored.(seedSummary)
	if !existed || seed.SameText(before.userData, now.userData) || before.instanceID != now.instanceID {
		return
	}
	for _, name := range []string{"host", "pool", "user_data", "meta_data"} {
		if !config.get(name).known() {
			return
		}
	}
	report.Warnf(ctx, "User data changes, but the instance ID does not",
		"cloud-init runs most of %q only once for each instance ID, so a guest that has booted from it will ignore the change. "+
			"Set a new instance-id in meta_data and restart the guest, which also regenerates its SSH host keys, or replace its root volume.", location.name)
}
