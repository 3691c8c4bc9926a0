package report

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

type nameInUse struct{ kind, name, importID string }

func (e *nameInUse) Error() string {
	return fmt.Sprintf("a %s named %q already exists, and is left alone. Choose another name", e.kind, e.name)
}

// NameInUse blames name for being that of an object which the provider did not make.
func NameInUse(kind, name, importID string) error {
	return &Error{Attribute: "name", Err: &nameInUse{kind, name, importID}}
}

// NameOwned blames name for being that of another owner's object, which is not to be imported.
func NameOwned(kind, name, owner string) error {
	return Errorf("name", "a %s named %q already exists, and is left alone, because it belongs to the owner %q. Choose another name", kind, name, owner)
}

// WithImportAdvice adds an import block to an error from NameInUse, and returns any other as it is.
// onHost adds the resource's host to an import ID.
func WithImportAdvice(err error, resourceType string, onHost func(id string) string) error {
	var taken *nameInUse
	if !errors.As(err, &taken) {
		return err
	}
	// Terraform wraps only the lines that are not indented.
	return fmt.Errorf("%w. A replacement under create_before_destroy always needs a new name: never import the object that it replaces. "+
		"If the object is yours but is not in state, as after a killed apply, paste this block. The provider cannot know the resource's address, "+
		"so correct \"to\" from the line above that starts with \"with\":\n\n  import {\n    to = %s.%s\n    id = %s\n  }",
		err, resourceType, labelFor(taken.name), hclwrite.TokensForValue(cty.StringVal(onHost(taken.importID))).Bytes())
}

// WithDeleteAdvice is WithImportAdvice for a volume whose resource cannot be imported.
func WithDeleteAdvice(err error) error {
	taken, isTaken := errors.AsType[*nameInUse](err)
	if !isTaken {
		return err
	}
	// No longer wrapping it keeps an import block from being added.
	return Errorf("name", "%s, or if a killed apply left it, delete it with virsh vol-delete: this resource cannot be imported", taken.Error())
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// labelFor guesses a resource's label from its object's name.
func labelFor(name string) string {
	label := notInLabel.ReplaceAllString(name, "_")
	if !hclsyntax.ValidIdentifier(label) {
		return "_" + label
	}
	return label
}

// CheckOwner refuses to act on an object whose recorded owner is another than the provider's. One without an owner is anyone's.
func CheckOwner(object, recorded, owner string) error {
	if recorded == "" || recorded == owner {
		return nil
	}
	return fmt.Errorf("%s belongs to the owner %q. Leave it to them, and drop this resource with \"terraform state rm\". "+
		"If it is yours, first apply the provider's new owner on its own", object, recorded)
}
