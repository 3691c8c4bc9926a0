package tfkit

import (
	"reflect"

	"terraform-provider-libvirt/xmlgen"
)

// Decode fills a spec whose fields are tagged with attribute names.
func Decode[T any](get func(name string) any) *T {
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
	if _, isWords := field.Interface().(xmlgen.Words); isWords {
		var list []string
		decodeValue(reflect.ValueOf(&list).Elem(), value)
		value = xmlgen.WordsOf(list)
	} else if whole, isWhole := value.(int); isWhole && field.Kind() == reflect.Float64 {
		value = float64(whole)
	}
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
		if value != nil {
			field.Set(reflect.ValueOf(texts))
		}
	default:
		if v := reflect.ValueOf(value); v.IsValid() && v.Type() == field.Type() {
			field.Set(v)
		}
	}
}

// Encode is the inverse of Decode.
func Encode[T any](spec *T) Values { return encodeFields(reflect.ValueOf(spec)) }

func encodeFields(spec reflect.Value) Values {
	encoded := Values{}
	for _, attribute := range xmlgen.Attributes(spec) {
		encoded[attribute.Name] = encodeValue(attribute.Value)
	}
	return encoded
}

func encodeValue(field reflect.Value) any {
	if words, isWords := field.Interface().(xmlgen.Words); isWords {
		field = reflect.ValueOf(words.List())
	}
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
		entries := Values{}
		for key, value := range field.Seq2() {
			entries[key.String()] = value.Interface()
		}
		return entries
	default:
		return field.Interface()
	}
	return items
}
