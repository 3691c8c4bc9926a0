package report

import "fmt"

// CheckOwner refuses to act on an object whose recorded owner is another than the provider's. One without an owner is anyone's.
func CheckOwner(object, recorded, owner string) error {
	if recorded == "" || recorded == owner {
		return nil
	}
	return fmt.Errorf("%s belongs to the owner %q. Leave it to them, and drop this resource with \"terraform state rm\". "+
		"If it is yours, first apply the provider's new owner on its own", object, recorded)
}
