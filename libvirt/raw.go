package libvirt

import "github.com/hashicorp/go-cty/cty"

// raw reads a raw configuration, plan or state. Whatever is missing, null or unknown reads as zero, and never panics.
type raw struct{ value cty.Value }

func (r raw) null() bool { return r.value == cty.NilVal || r.value.IsNull() }

// known reports whether the value and everything in it is known.
func (r raw) known() bool { return r.null() || r.value.IsWhollyKnown() }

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

func (r raw) first() raw { return r.at(0) }

func (r raw) text() string {
	if !r.readable() || r.value.Type() != cty.String {
		return ""
	}
	return r.value.AsString()
}

func (r raw) str(name string) string { return r.get(name).text() }

func (r raw) strings(name string) []string {
	var texts []string
	for _, item := range r.get(name).list() {
		texts = append(texts, item.text())
	}
	return texts
}

func (r raw) stringMap() map[string]string {
	texts := map[string]string{}
	if r.readable() && r.value.Type().IsMapType() {
		for key, item := range r.value.AsValueMap() {
			texts[key] = raw{item}.text()
		}
	}
	return texts
}

func (r raw) integer(name string) int {
	v := r.get(name)
	if !v.readable() || v.value.Type() != cty.Number {
		return 0
	}
	number, _ := v.value.AsBigFloat().Int64()
	return int(number)
}

func (r raw) flag(name string) bool { return r.flagOr(name, false) }

func (r raw) flagOr(name string, unset bool) bool {
	v := r.get(name)
	if !v.readable() || v.value.Type() != cty.Bool {
		return unset
	}
	return v.value.True()
}
