package xmlgen

import (
	"reflect"
	"strings"
)

// An Attribute is a field of a spec that mirrors an attribute of a resource.
type Attribute struct {
	Name  string
	Value reflect.Value
	// readBack is the tag's option.
	readBack string
}

// Attributes lists the tagged fields of the struct that spec points to, with those of embedded structs.
func Attributes(spec reflect.Value) []Attribute {
	var all []Attribute
	for _, field := range fieldsOf(spec) {
		if field.Name == "" {
			all = append(all, Attributes(field.Value)...)
		} else {
			all = append(all, field)
		}
	}
	return all
}

// fieldsOf keeps an embedded struct whole, under the name "".
func fieldsOf(spec reflect.Value) []Attribute {
	spec = reflect.Indirect(spec)
	var fields []Attribute
	for i := range spec.NumField() {
		if tag, tagged := spec.Type().Field(i).Tag.Lookup("attr"); tagged {
			name, readBack, _ := strings.Cut(tag, ",")
			fields = append(fields, Attribute{Name: name, Value: spec.Field(i), readBack: readBack})
		}
	}
	return fields
}

// alike is deep equality under which an empty list is an absent one.
func alike(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Slice:
		for i := range min(a.Len(), b.Len()) {
			if !alike(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return a.Len() == b.Len()
	case reflect.Struct:
		for i := range a.NumField() {
			if !alike(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	default:
		return reflect.DeepEqual(a.Interface(), b.Interface())
	}
}

// differing names the attributes in which two specs differ.
func differing[T any](a, b *T) []string {
	var names []string
	others := Attributes(reflect.ValueOf(b))
	for i, attribute := range Attributes(reflect.ValueOf(a)) {
		if !alike(attribute.Value, others[i].Value) {
			names = append(names, attribute.Name)
		}
	}
	return names
}
