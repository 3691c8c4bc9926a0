package tfkit

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// Raw reads a raw configuration, plan or state. Whatever is missing, null or unknown reads as zero, and never panics.
type Raw struct{ Value cty.Value }

// ConfigOf and StateOf are for the SDK's callbacks that get no more than its data.
func ConfigOf(d *schema.ResourceData) Raw { return Raw{d.GetRawConfig()} }
func StateOf(d *schema.ResourceData) Raw  { return Raw{d.GetRawState()} }

func (r Raw) IsNull() bool { return r.Value == cty.NilVal || r.Value.IsNull() }

// IsKnown reports whether the value and everything in it is known.
func (r Raw) IsKnown() bool { return r.IsNull() || r.Value.IsWhollyKnown() }

// Knows reports whether all of these attributes are known. One that is unset is known.
func (r Raw) Knows(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !r.Get(name).IsKnown() })
}

// IsUnset reports whether the value is null, zero or empty, which all mean the same.
func (r Raw) IsUnset() bool {
	if !r.IsReadable() {
		return r.IsNull()
	} else if r.Value.CanIterateElements() {
		return r.Value.LengthInt() == 0
	}
	return slices.Contains([]any{"", 0, false}, r.native())
}

// IsReadable reports whether there is a value, though parts of it may be unknown.
func (r Raw) IsReadable() bool { return !r.IsNull() && r.Value.IsKnown() }

func (r Raw) Get(name string) Raw {
	switch {
	case r.IsNull():
		return Raw{}
	case !r.Value.IsKnown():
		return Raw{cty.DynamicVal}
	case !r.Value.Type().IsObjectType() || !r.Value.Type().HasAttribute(name):
		return Raw{}
	}
	return Raw{r.Value.GetAttr(name)}
}

func (r Raw) List() []Raw {
	if !r.IsReadable() || !r.Value.CanIterateElements() {
		return nil
	}
	return MapEach(r.Value.AsValueSlice(), func(item cty.Value) Raw { return Raw{item} })
}

func (r Raw) At(index int) Raw {
	if items := r.List(); index >= 0 && index < len(items) {
		return items[index]
	}
	return Raw{}
}

// Block returns a block of which there is at most one.
func (r Raw) Block(name string) Raw { return r.Get(name).At(0) }

func (r Raw) Items(name string) []Raw             { return r.Get(name).List() }
func (r Raw) Text() string                        { return as(r, "") }
func (r Raw) String(name string) string           { return r.Get(name).Text() }
func (r Raw) Strings(name string) []string        { return MapEach(r.Items(name), Raw.Text) }
func (r Raw) Int(name string) int                 { return as(r.Get(name), 0) }
func (r Raw) Bool(name string) bool               { return r.BoolOr(name, false) }
func (r Raw) BoolOr(name string, unset bool) bool { return as(r.Get(name), unset) }

func (r Raw) StringMap(name string) map[string]string {
	texts := map[string]string{}
	for key, entry := range as(r.Get(name), Values{}) {
		texts[key], _ = entry.(string)
	}
	return texts
}

// Stylesheet returns the text in the xml block, without the white space around it.
func (r Raw) Stylesheet() string { return strings.TrimSpace(r.Block("xml").String("xslt")) }

func as[T any](r Raw, unset T) T {
	if value, isT := r.native().(T); isT {
		return value
	}
	return unset
}

// Plain returns an attribute as the SDK's Get would, but with nil for what is null or unknown.
func (r Raw) Plain(name string) any { return r.Get(name).native() }

func (r Raw) native() any {
	if !r.IsReadable() {
		return nil
	}
	switch kind := r.Value.Type(); {
	case kind == cty.String:
		return r.Value.AsString()
	case kind == cty.Bool:
		return r.Value.True()
	case kind == cty.Number && !r.Value.AsBigFloat().IsInt():
		number, _ := r.Value.AsBigFloat().Float64()
		return number
	case kind == cty.Number:
		number, _ := r.Value.AsBigFloat().Int64()
		return int(number)
	case kind.IsObjectType() || kind.IsMapType():
		entries := Values{}
		for key, entry := range r.Value.AsValueMap() {
			entries[key] = Raw{entry}.native()
		}
		return entries
	}
	return MapEach(r.List(), Raw.native)
}

// MapEach converts each item of a list.
func MapEach[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
