package storage

import (
	"os"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// An interrupted conversion that outlasts the wait for it goes into state half-made.
func TestDeletingAHalfMadeVolumeTakesItsStagedFile(t *testing.T) {
	t.Parallel()
	h, directory := anotherRun(t), labtest.TempDir(t)
	p, err := poolNamed(t.Context(), h, startPool(t, directory))
	must(t, err)
	for _, name := range []string{"disk", markerName("disk"), p.stagingName(markerName("disk"))} {
		must(t, p.createEmpty(t.Context(), name, 0))
	}
	must(t, Delete(t.Context(), h, directory+"/disk", unused))
	if left, err := os.ReadDir(directory); len(left) > 0 || err != nil {
		t.Errorf("the pool holds %v, %v", left, err)
	}
}
