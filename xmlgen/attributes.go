package xmlgen

import (
	"reflect"
	"slices"
	"strings"
)

// An Attribute is a field of a spec that mirrors an attribute of a resource.
type Attribute struct {
	Name  string
	Value reflect.Value
	// readBack is the tag's option.
	readBack string
}

// IsTuning reports whether the field has the tag's option of that name.
func (a Attribute) IsTuning() bool { return a.readBack == "tuning" }

// Words is a list of strings without spaces, for a struct that must stay comparable.
type Words string

// WordsOf makes Words of a list.
func WordsOf(list []string) Words { return Words(strings.Join(list, " ")) }

// List returns the words.
func (w Words) List() []string { return strings.Fields(string(w)) }

// among keeps the words that the other list has too.
func (w Words) among(other Words) Words {
	return WordsOf(slices.DeleteFunc(w.List(), func(word string) bool { return !slices.Contains(other.List(), word) }))
}

func (w Words) sorted() Words { return WordsOf(slices.Compact(slices.Sorted(slices.Values(w.List())))) }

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
	case reflect.Map:
		return a.Len()+b.Len() == 0 || reflect.DeepEqual(a.Interface(), b.Interface())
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
