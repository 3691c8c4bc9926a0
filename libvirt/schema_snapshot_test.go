package libvirt_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-go/tfprotov5"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"terraform-provider-libvirt/libvirt"
)

const (
	snapshotFile = "testdata/schema.txt"
	// releasedFile is the release's snapshot without its descriptions.
	releasedFile = "testdata/released-schema.txt"
)

// The tests inside the package share this binary, and may have defined the flag.
func init() {
	if flag.Lookup("update") == nil {
		flag.Bool("update", false, "rewrite the snapshot of the schema")
	}
}

// An entry is the provider, a resource, a data source or an attribute.
type entry struct {
	facts       []string
	description string
}

// A snapshot has the entries by their dotted paths.
type snapshot map[string]entry

func takeSnapshot(t *testing.T) snapshot {
	served, err := libvirt.Server().GetProviderSchema(t.Context(), &tfprotov5.GetProviderSchemaRequest{})
	if err != nil || len(served.Diagnostics) > 0 {
		t.Fatal(err, served)
	}
	s := snapshot{"provider": {facts: setFields(served.ServerCapabilities)}}
	provider := libvirt.Provider()
	s.addAttributes("provider", provider.Schema)
	for name, resource := range provider.ResourcesMap {
		s.addResource(name, resource)
	}
	for name, source := range provider.DataSourcesMap {
		s.addResource("data."+name, source)
	}

	sameNames := func(a map[string]*tfprotov5.Schema, b map[string]*schema.Resource) bool {
		return slices.Equal(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b)))
	}
	if !sameNames(served.ResourceSchemas, provider.ResourcesMap) || !sameNames(served.DataSourceSchemas, provider.DataSourcesMap) {
		t.Error("Server and Provider do not have the same resources and data sources")
	}
	return s
}

func (s snapshot) addResource(path string, resource *schema.Resource) {
	facts := []string{fmt.Sprint("SchemaVersion=", resource.SchemaVersion)}
	facts = append(facts, setFields(resource, "SchemaVersion", "Schema", "SchemaFunc", "Description")...)
	s[path] = entry{facts, resource.Description}
	s.addAttributes(path, resource.SchemaMap())
}

func (s snapshot) addAttributes(parent string, attributes map[string]*schema.Schema) {
	for name, attribute := range attributes {
		path := parent + "." + name
		facts := append([]string{typeOf(attribute)}, setFields(attribute, "Type", "Elem", "Description")...)
		switch element := attribute.Elem.(type) {
		case *schema.Resource:
			s.addAttributes(path, element.SchemaMap())
		case *schema.Schema:
			for _, fact := range setFields(element, "Type", "Elem") {
				facts = append(facts, "Elem."+fact)
			}
		}
		s[path] = entry{facts, attribute.Description}
	}
}

func typeOf(attribute *schema.Schema) string {
	name := strings.ToLower(strings.TrimPrefix(attribute.Type.String(), "Type"))
	switch element := attribute.Elem.(type) {
	case *schema.Resource:
		return name + "(block)"
	case *schema.Schema:
		return name + "(" + typeOf(element) + ")"
	}
	return name
}

// setFields lists the fields of a struct that are not zero. It uses reflection, so that it misses none that the SDK gains.
func setFields(pointer any, except ...string) (facts []string) {
	for field, value := range reflect.ValueOf(pointer).Elem().Fields() {
		if !field.IsExported() || value.IsZero() || slices.Contains(except, field.Name) {
			continue
		}
		value = reflect.Indirect(value)
		kind := value.Kind()
		if kind == reflect.Slice && field.Type.Elem().Kind() == reflect.Func {
			kind = reflect.Func
		}
		switch kind {
		case reflect.Bool, reflect.Func:
			facts = append(facts, field.Name)
		case reflect.Struct:
			facts = append(facts, fmt.Sprintf("%s=%v", field.Name, setFields(value.Addr().Interface())))
		case reflect.Interface, reflect.String:
			facts = append(facts, fmt.Sprintf("%s=%#v", field.Name, value.Interface()))
		default:
			facts = append(facts, fmt.Sprintf("%s=%v", field.Name, value.Interface()))
		}
	}
	return facts
}

// String gives each entry a line, and indents its description below that.
func (s snapshot) String() string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&text, "%s: %s\n", path, strings.Join(s[path].facts, " "))
		for line := range strings.Lines(s[path].description) {
			fmt.Fprintf(&text, "\t%s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return text.String()
}

func TestSchemaSnapshot(t *testing.T) {
	current := takeSnapshot(t).String()
	if flag.Lookup("update").Value.String() == "true" {
		if err := os.WriteFile(snapshotFile, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(snapshotFile)
	if err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(strings.Split(string(stored), "\n"), strings.Split(current, "\n")); difference != "" {
		t.Errorf("the schema differs from %s (-stored +current); if that is meant, run make docs:\n%s", snapshotFile, difference)
	}
}

func TestSchemaHasAllOfTheRelease(t *testing.T) {
	released, err := os.ReadFile(releasedFile)
	if err != nil || len(released) == 0 {
		t.Fatalf("cannot read the released schema: %v", err)
	}
	current, releasedPaths := takeSnapshot(t), map[string]bool{}
	for line := range strings.Lines(string(released)) {
		path, facts, _ := strings.Cut(line, ":")
		releasedPaths[path] = true
		if loss := lossOf(path, strings.Fields(facts), current[path].facts); loss != "" {
			t.Errorf("%s %s", path, loss)
		}
	}
	for path, entry := range current {
		if !releasedPaths[path] && slices.Contains(entry.facts, "Required") && releasedPaths[path[:strings.LastIndex(path, ".")]] {
			t.Errorf("%s is new and required, so a released configuration lacks it", path)
		}
	}
}

// lossOf says what a configuration or state of the release can no longer do with an entry.
func lossOf(path string, was, is []string) string {
	switch {
	case path == "provider":
		return ""
	case len(is) == 0:
		return "is gone"
	case is[0] != was[0]:
		return fmt.Sprintf("was %s and is %s", was[0], is[0])
	case slices.Contains(was, "Optional") && !slices.Contains(is, "Optional"):
		return "is no longer optional"
	case slices.Contains(was, "Required") && !slices.Contains(is, "Required") && !slices.Contains(is, "Optional"):
		return "can no longer be set"
	}
	return ""
}
