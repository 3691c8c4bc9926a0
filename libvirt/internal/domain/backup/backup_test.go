package backup

import (
	"errors"
	"fmt"
	"maps"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
	"time"

	"github.com/digitalocean/go-libvirt"
)

func param(field string, value any) libvirt.TypedParam {
	return libvirt.TypedParam{Field: field, Value: libvirt.TypedParamValue{I: value}}
}

func TestOnlyACompletedBackupOfAllBytesIsASuccess(t *testing.T) {
	const backup, migration = libvirt.DomainJobOperationStrBackup, libvirt.DomainJobOperationStrMigrationIn
	for name, c := range map[string]struct {
		state            libvirt.DomainJobType
		operation        libvirt.DomainJobOperation
		done, total      uint64
		succeeds, repeat bool
	}{
		"whole":          {libvirt.DomainJobCompleted, backup, 1000, 1000, true, false},
		"whole clusters": {libvirt.DomainJobCompleted, backup, 1024, 1024, true, false},
		"short":          {libvirt.DomainJobCompleted, backup, 999, 1000, false, true},
		"fewer disks":    {libvirt.DomainJobCompleted, backup, 500, 500, false, true},
		"another job":    {libvirt.DomainJobCompleted, migration, 1000, 1000, false, true},
		"vanished":       {libvirt.DomainJobNone, 0, 0, 0, false, true},
		"failed":         {libvirt.DomainJobFailed, backup, 1000, 1000, false, false},
		"cancelled":      {libvirt.DomainJobCancelled, backup, 1000, 1000, false, false},
	} {
		err := jobOf(int32(c.state), []libvirt.TypedParam{
			param("operation", int32(c.operation)), param("disk_processed", c.done), param("disk_total", c.total),
		}).outcome(1000)
		if (err == nil) != c.succeeds || errors.Is(err, errUnproven) != c.repeat {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSizesCountBackingFiles(t *testing.T) {
	params := []libvirt.TypedParam{param("block.count", uint32(3))}
	for i, layer := range []struct {
		target             string
		capacity, physical uint64
	}{{"vda", 100, 7}, {"vda", 50, 20}, {"vdb", 30, 30}} {
		prefix := fmt.Sprintf("block.%d.", i)
		params = append(params, param(prefix+"name", layer.target), param(prefix+"allocation", uint64(1)),
			param(prefix+"capacity", layer.capacity), param(prefix+"physical", layer.physical))
	}
	if got, want := sizesOf(params), (map[string]diskSize{"vda": {100, 27}, "vdb": {30, 30}}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRecordRoundTrip(t *testing.T) {
	keeps := func(name, definition string, disks []Volume, nvram Volume, seconds uint32) bool {
		b := &Backup{
			ID: "11111111-2222-3333-4444-555555555555", Name: name, Definition: "<domain a='&amp;'>\n" + definition, Disks: disks, NVRAM: nvram,
			CreatedAt: time.Unix(int64(seconds), 0).UTC(),
		}
		text, err := recordXML(b)
		if err != nil {
			t.Fatal(err)
		}
		got, err := parseRecord(text)
		return err == nil && reflect.DeepEqual(got, b)
	}
	if err := quick.Check(keeps, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}
