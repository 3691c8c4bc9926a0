package report

import (
	"errors"
	"fmt"
	"strings"
)

type nameInUse struct{ kind, name, importID string }

func (e *nameInUse) Error() string {
	return fmt.Sprintf("a %s named %q already exists, and is left alone. Choose another name", e.kind, e.name)
}

// NameInUse blames name for being that of an object which the provider did not make.
func NameInUse(kind, name, importID string) error {
	return &Error{Attribute: "name", Err: &nameInUse{kind, name, importID}}
}

// WithImportAdvice adds the import command to an error from NameInUse, and returns any other as it is.
// host is the resource's attribute of that name.
func WithImportAdvice(err error, host string) error {
	var taken *nameInUse
	if !errors.As(err, &taken) {
		return err
	}
	id := taken.importID
	if host != "" {
		id = host + ":" + id
	}
	return fmt.Errorf("%w, or take it over with:\n\n  terraform import <resource address> '%s'", err, strings.ReplaceAll(id, "'", `'\''`))
}
