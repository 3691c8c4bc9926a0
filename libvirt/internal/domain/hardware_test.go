package domain

import (
	"testing"

	"terraform-provider-libvirt/xmlgen"
)

func TestPagesOn(t *testing.T) {
	bound := &xmlgen.Domain{HugePages: "2M", NUMA: []xmlgen.NUMACell{{Memory: 2, HostNodes: "0"}, {Memory: 20, HostNodes: "1"}, {Memory: 200}}}
	for name, c := range map[string]struct {
		spec      *xmlgen.Domain
		nodes     []int
		must, may int
	}{
		"the whole host":        {bound, []int{0, 1}, 111, 111},
		"one node":              {bound, []int{1}, 10, 110},
		"up to max_memory":      {&xmlgen.Domain{HugePages: "2M", Memory: 64, MaxMemory: 128}, []int{0, 1}, 64, 64},
		"pages of another size": {&xmlgen.Domain{HugePages: "1G", Memory: 1024}, []int{0, 1}, 0, 0},
	} {
		if must, may := pagesOn(c.spec, 2, c.nodes, []int{0, 1}); must != c.must || may != c.may {
			t.Errorf("%s: %d must be there and %d may, want %d and %d", name, must, may, c.must, c.may)
		}
	}
}
