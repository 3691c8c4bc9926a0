package libvirt

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// raw reads a raw configuration, plan or state. Whatever is missing, null or unknown reads as zero, and never panics.
type raw struct{ value cty.Value }

// configOf and stateOf are for the SDK's callbacks that get no more than its data.
func configOf(d *schema.ResourceData) raw { return raw{d.GetRawConfig()} }
func stateOf(d *schema.ResourceData) raw  { return raw{d.GetRawState()} }

func (r raw) null() bool { return r.value == cty.NilVal || r.value.IsNull() }

// known reports whether the value and everything in it is known.
func (r raw) known() bool { return r.null() || r.value.IsWhollyKnown() }

// knows reports whether all of these attributes are known. One that is unset is known.
func (r raw) knows(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !r.get(name).known() })
}

// readable reports whether there is a value, though parts of it may be unknown.
func (r raw) readable() bool { return !r.null() && r.value.IsKnown() }

func (r raw) get(name string) raw {
	switch {
	case r.null():
		return raw{}
	case !r.value.IsKnown():
		return raw{cty.DynamicVal}
	case !r.value.Type().IsObjectType() || !r.value.Type().HasAttribute(name):
		return raw{}
	}
	return raw{r.value.GetAttr(name)}
}

func (r raw) list() []raw {
	if !r.readable() || !r.value.CanIterateElements() {
		return nil
	}
	var items []raw
	for _, item := range r.value.AsValueSlice() {
		items = append(items, raw{item})
	}
	return items
}

func (r raw) at(index int) raw {
	if items := r.list(); index >= 0 && index < len(items) {
		return items[index]
	}
	return raw{}
}

func (r raw) items(name string) []raw { return r.get(name).list() }

// block returns a block of which there is at most one.
func (r raw) block(name string) raw { return r.get(name).at(0) }

func (r raw) text() string                        { return as(r, "") }
func (r raw) str(name string) string              { return r.get(name).text() }
func (r raw) strings(name string) []string        { return mapEach(r.items(name), raw.text) }
func (r raw) integer(name string) int             { return as(r.get(name), 0) }
func (r raw) flag(name string) bool               { return r.flagOr(name, false) }
func (r raw) flagOr(name string, unset bool) bool { return as(r.get(name), unset) }

func (r raw) stringMap(name string) map[string]string {
	texts := map[string]string{}
	for key, entry := range as(r.get(name), values{}) {
		texts[key], _ = entry.(string)
	}
	return texts
}

// stylesheet returns the text in the xml block, without the white space around it.
func (r raw) stylesheet() string { return strings.TrimSpace(r.block("xml").str("xslt")) }

func as[T any](r raw, unset T) T {
	if value, isT := r.native().(T); isT {
		return value
	}
	return unset
}
