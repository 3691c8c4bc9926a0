package volume

import (
	"reflect"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/scripts/plantest"
)

func serve(t *testing.T) plantest.Resource {
	return plantest.New(t, tfkit.NewServer(map[string]tfkit.Resource{"libvirt_volume": Resource()}, nil))
}

func TestValidate(t *testing.T) {
	serve(t).Validate(`name = "root"`, plantest.Cases{
		``:                                      "",
		`source = ""; checksum = ""; size = 0`:  "",
		`size = -1`:                             "error: out of range",
		`decompress = "gzip"`:                   "error: is not one of: auto, none",
		`source = "gopher://localhost/a"`:       "error: Invalid source",
		`source = "/a"; checksum = "sha256:00"`: "error: Invalid checksum",
		`base_volume_id = "/a"; base_volume_name = "a"`:                  "error: cannot be set together with base_volume_id",
		`base_volume_id = "/a"; source = "/b"`:                           "error: cannot be set together with a base volume",
		`clone = true`:                                                   "error: nothing to copy",
		`clone = true; base_volume_id = unknown`:                         "",
		`base_volume_id = "/a"; base_volume_host = "b"`:                  "error: an overlay cannot have its base on another host",
		`base_volume_id = "/a"; base_volume_host = "b"; clone = unknown`: "",
		`checksum = "` + sumA + `"`:                                      "error: nothing to check",
		`checksum = "` + sumA + `"; source = unknown`:                    "",
		`decompress = "none"`:                                            "warning: decompress has no effect",
		`base_volume_pool = "p"`:                                         "warning: base_volume_pool has no effect",
	})
}

func TestDecode(t *testing.T) {
	for body, want := range map[string]storage.VolumeSpec{
		`name = "a"; size = unknown`:                       {Name: "a", Pool: "default"},
		`pool = "p"; base_volume_name = "b"; clone = true`: {Pool: "p", Base: storage.Base{Name: "b", Pool: "p"}, Clone: true},
		`base_volume_id = "/b"; base_volume_pool = "p"`:    {Pool: "default", Base: storage.Base{Key: "/b"}},
		`source = "/s"; decompress = "none"; size = 7; xml { xslt = " x\n" }`: {
			Pool: "default", Source: image.Source{Location: "/s", KeepPacked: true}, Size: 7, XSLT: "x",
		},
	} {
		if got := decode(tfkit.Raw{Value: serve(t).Value(body)}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
