package libvirt

import (
	"reflect"

	"github.com/hashicorp/go-cty/cty"

	"terraform-provider-libvirt/xmlgen"
)

// decodeSpec fills a spec whose fields are tagged with attribute names.
func decodeSpec[T any](get func(name string) any) *T {
	spec := new(T)
	decodeFields(reflect.ValueOf(spec), get)
	return spec
}

func decodeFields(spec reflect.Value, get func(name string) any) {
	for _, attribute := range xmlgen.Attributes(spec) {
		decodeValue(attribute.Value, get(attribute.Name))
	}
}

// decodeValue leaves a field zero for a value that is missing. The SDK gives an empty block as nil.
func decodeValue(field reflect.Value, value any) {
	items, _ := value.([]any)
	entries, _ := value.(map[string]any)
	switch field.Kind() {
	case reflect.Pointer:
		if len(items) > 0 {
			field.Set(reflect.New(field.Type().Elem()))
			decodeValue(field.Elem(), items[0])
		}
	case reflect.Slice:
		for _, item := range items {
			field.Set(reflect.Append(field, reflect.Zero(field.Type().Elem())))
			decodeValue(field.Index(field.Len()-1), item)
		}
	case reflect.Struct:
		decodeFields(field, func(name string) any { return entries[name] })
	case reflect.Map:
		texts := map[string]string{}
		for key, entry := range entries {
			texts[key], _ = entry.(string)
		}
		field.Set(reflect.ValueOf(texts))
	default:
		if v := reflect.ValueOf(value); v.IsValid() && v.Type() == field.Type() {
			field.Set(v)
		}
	}
}

// encodeSpec is the inverse of decodeSpec.
func encodeSpec[T any](spec *T) values { return encodeFields(reflect.ValueOf(spec)) }

func encodeFields(spec reflect.Value) values {
	encoded := values{}
	for _, attribute := range xmlgen.Attributes(spec) {
		encoded[attribute.Name] = encodeValue(attribute.Value)
	}
	return encoded
}

func encodeValue(field reflect.Value) any {
	items := []any{}
	switch field.Kind() {
	case reflect.Pointer:
		if !field.IsNil() {
			items = append(items, encodeFields(field))
		}
	case reflect.Slice:
		for i := range field.Len() {
			items = append(items, encodeValue(field.Index(i)))
		}
	case reflect.Struct:
		return encodeFields(field)
	case reflect.Map:
		entries := values{}
		for key, value := range field.Seq2() {
			entries[key.String()] = value.Interface()
		}
		return entries
	default:
		return field.Interface()
	}
	return items
}

// plain returns an attribute as the SDK's Get would, but with nil for what is null or unknown.
func (r raw) plain(name string) any { return r.get(name).native() }

func (r raw) native() any {
	if !r.readable() {
		return nil
	}
	switch kind := r.value.Type(); {
	case kind == cty.String:
		return r.value.AsString()
	case kind == cty.Bool:
		return r.value.True()
	case kind == cty.Number:
		number, _ := r.value.AsBigFloat().Int64()
		return int(number)
	case kind.IsObjectType() || kind.IsMapType():
		entries := values{}
		for key, entry := range r.value.AsValueMap() {
			entries[key] = raw{entry}.native()
		}
		return entries
	}
	return mapEach(r.list(), raw.native)
}
