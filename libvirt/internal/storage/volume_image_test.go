package storage

import (
	"testing"
	"testing/synctest"

	"terraform-provider-libvirt/xmlgen"
)

func TestCopySourceIsOfTheSameImageAndNotTooLarge(t *testing.T) {
	const capacity = 1 << 20
	for name, c := range map[string]struct {
		modified, identity string
		grown              bool
		size               uint64
		found              bool
	}{
		"the same image":        {"1", "image", false, 0, true},
		"another image":         {"1", "other", false, 0, false},
		"writes cannot be seen": {"", "image", false, 0, false},
		"grown to the size":     {"1", "image", true, capacity, true},
		"grown beyond the size": {"1", "image", true, capacity / 2, false},
		"grown, and no size":    {"1", "image", true, 0, false},
	} {
		h := NewHost(nil)
		addCopySource(h, &xmlgen.Volume{Capacity: capacity, Modified: c.modified}, "image", c.grown)
		if found := acquireCopySource(h, c.identity, c.size) != nil; found != c.found {
			t.Errorf("%s: found is %t", name, found)
		}
	}
}

func TestVolumeIsNotHandedOverWhileItIsCopied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := NewHost(nil)
		addCopySource(h, &xmlgen.Volume{VolumeRef: xmlgen.VolumeRef{Path: "/disk"}, Modified: "1"}, "image", false)
		source, stopped := acquireCopySource(h, "image", 0), make(chan error, 1)
		go func() { stopped <- stopCopyingFrom(t.Context(), h, "/disk") }()
		synctest.Wait()
		if len(stopped) > 0 {
			t.Error("it did not wait for the copy")
		}
		source.copies.Release(1)
		must(t, <-stopped)
		if acquireCopySource(h, "image", 0) != nil {
			t.Error("it is still copied from")
		}
	})
}
