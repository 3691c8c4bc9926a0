package tfkit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/go-cty/cty/msgpack"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
)

// listing serves things a to d on any host. b cannot be imported, and c vanishes before it is read.
func listing(t *testing.T, version string) *server {
	r := thing()
	r.List = &List{Find: func(_ context.Context, q Query) (found []Listed, err error) {
		for _, name := range []string{"d", "b", "a", "c"} {
			if q.Name.MatchString(name) {
				found = append(found, Listed{ID: "b:" + name, DisplayName: name})
			}
		}
		return found, nil
	}}
	r.Import = func(_ context.Context, c *Call) error {
		if c.Id() == "b:b" {
			return errors.New("it is broken")
		}
		return nil
	}
	r.Read = func(_ context.Context, c *Call) error {
		if c.Id() == "b:c" {
			c.SetId("")
		}
		return nil
	}
	s := NewServer(map[string]Resource{"libvirt_thing": r}, nil).(*server)
	_, settings := build(t, thing())
	s.provider.SetMeta(settings)
	s.provider.TerraformVersion = version
	return s
}

func packed(t *testing.T, texts map[string]string) *tfprotov5.DynamicValue {
	fields := map[string]cty.Value{}
	for name, text := range texts {
		fields[name] = cty.StringVal(text)
	}
	data, err := msgpack.Marshal(cty.ObjectVal(fields), cty.ObjectVal(fields).Type())
	if err != nil {
		t.Fatal(err)
	}
	return &tfprotov5.DynamicValue{MsgPack: data}
}

func placeIn(t *testing.T, shape cty.Type, value *tfprotov5.DynamicValue) string {
	values, err := decodeValues(shape, value)
	if err != nil {
		t.Fatal(err)
	}
	return values[0].String("id") + "@" + values[0].String("host")
}

func TestListResource(t *testing.T) {
	s := listing(t, "1.14.0")
	for _, c := range []struct {
		host, name string
		limit      int64
		withState  bool
		want       string
	}{
		{"", "", 4, false, "b:a@ b:b@ b:c@ b:d@"},
		{"b", "[b-d]", 2, false, "b:b@b (The list is cut short) b:c@b"},
		{"", "x", 9, false, ""},
		{"", "", 9, true, "b:a@ (`b` is left out of the list) b:d@"},
		{"b", "a", 9, true, "b:a@b"},
		{"", "b", 9, true, "(`b` is left out of the list)"},
		{"nowhere", "", 9, false, "(Cannot list libvirt_thing)"},
	} {
		config := packed(t, map[string]string{"host": c.host, "name_regex": c.name})
		stream, err := s.ListResource(t.Context(), &tfprotov5.ListResourceRequest{TypeName: "libvirt_thing", Config: config, Limit: c.limit, IncludeResource: c.withState})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for result := range stream.Results {
			if result.Identity != nil {
				place := placeIn(t, identityType, result.Identity.IdentityData)
				got = append(got, place)
				if inState := placeIn(t, s.types["libvirt_thing"], result.Resource); (inState == place) != c.withState {
					t.Errorf("%+v: %s has the state of %s", c, place, inState)
				}
			}
			for _, d := range result.Diagnostics {
				got = append(got, "("+d.Summary+")")
			}
		}
		if !slices.Equal(strings.Fields(strings.Join(got, " ")), strings.Fields(c.want)) {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestListFiltersAreValidated(t *testing.T) {
	for pattern, valid := range map[string]bool{"": true, "^web-[0-9]+$": true, "(": false} {
		resp, err := listing(t, "").ValidateListResourceConfig(t.Context(), &tfprotov5.ValidateListResourceConfigRequest{
			TypeName: "libvirt_thing", Config: packed(t, map[string]string{"host": "", "name_regex": pattern}),
		})
		if err != nil || failed(resp.Diagnostics) == valid {
			t.Errorf("%q gave %v, %v", pattern, resp, err)
		}
	}
}

func TestOnlyNewerTerraformStoresIdentities(t *testing.T) {
	for version, stores := range map[string]bool{"": false, "0.15.5": false, "1.9.8": false, "1.13.5": false, "1.14.0-beta1": true, "1.15.5": true, "2.0.0": true} {
		s := listing(t, version)
		identity := &tfprotov5.ResourceIdentityData{IdentityData: packed(t, map[string]string{"host": "b", "id": "web"})}
		resp, err := s.ImportResourceState(t.Context(), &tfprotov5.ImportResourceStateRequest{TypeName: "libvirt_thing", Identity: identity})
		if err != nil || len(resp.ImportedResources) != 1 {
			t.Fatalf("%s gave %+v, %v", version, resp, err)
		}
		imported := resp.ImportedResources[0]
		if placeIn(t, s.types["libvirt_thing"], imported.State) != "web@b" || imported.Identity == nil {
			t.Errorf("%s imported %+v", version, imported)
		}
		// The first read is part of the import.
		private := imported.Private
		for i, want := range []bool{true, stores} {
			read, err := s.ReadResource(t.Context(), &tfprotov5.ReadResourceRequest{
				TypeName: "libvirt_thing", CurrentState: imported.State, CurrentIdentity: imported.Identity, Private: private,
			})
			if err != nil || failed(read.Diagnostics) || (read.NewIdentity != nil) != want {
				t.Fatalf("read %d under %s gave %+v, %v", i, version, read, err)
			}
			private = read.Private
		}
	}
}
