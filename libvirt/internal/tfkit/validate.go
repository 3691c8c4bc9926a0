package tfkit

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"
	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
)

// Check takes the zero value as unset, because generated configuration repeats it. In a list it checks each item.
func Check[T comparable](check func(T) error) Option {
	return validated(func(value any, path cty.Path) diag.Diagnostics {
		var zero T
		typed, _ := value.(T)
		if typed == zero {
			return nil
		}
		return invalid(path, check(typed))
	})
}

func validated(check schema.SchemaValidateDiagFunc) Option {
	return func(s *schema.Schema) {
		if element, ok := s.Elem.(*schema.Schema); ok && s.Type != schema.TypeMap {
			s = element
		}
		s.ValidateDiagFunc = check
	}
}

func invalid(path cty.Path, err error) diag.Diagnostics {
	if err == nil {
		return nil
	}
	return diag.Diagnostics{{Severity: diag.Error, Summary: "Invalid " + dotted(path), Detail: err.Error(), AttributePath: path}}
}

// ParsedBy accepts what a parser does.
func ParsedBy[T any](parse func(string) (T, error)) Option {
	return Check(func(value string) error {
		_, err := parse(value)
		return err
	})
}

// Matching refuses a text for which the test fails. The complaint follows the quoted text.
func Matching(test func(string) bool, complaint string) Option {
	return Check(func(text string) error {
		if !test(text) {
			return fmt.Errorf("%q %s", text, complaint)
		}
		return nil
	})
}

func OneOf(allowed ...string) Option {
	return Matching(func(text string) bool { return slices.Contains(allowed, text) }, "is not one of: "+strings.Join(allowed, ", "))
}

func Between(least, most int) Option {
	return Check(func(value int) error {
		if value < least || value > most {
			return fmt.Errorf("%d is out of range; use %d to %d", value, least, most)
		}
		return nil
	})
}

// BetweenFloats is Between for a number with a fraction.
func BetweenFloats(least, most float64) Option {
	return Check(func(value float64) error {
		if value < least || value > most {
			return fmt.Errorf("%g is out of range; use %g to %.0f", value, least, most)
		}
		return nil
	})
}

// CheckEach is Check for a list in which an item's place has a meaning, so that an empty one cannot be left out.
func CheckEach(check func(string) error) Option {
	return validated(func(value any, path cty.Path) diag.Diagnostics {
		text, _ := value.(string)
		return invalid(path, check(text))
	})
}

// AreTexts checks that XML can hold a map's keys and values.
func AreTexts(s *schema.Schema) {
	s.ValidateDiagFunc = func(value any, path cty.Path) diag.Diagnostics {
		entries, _ := value.(map[string]any)
		for key, entry := range entries {
			text, _ := entry.(string)
			if err := CheckText(key + text); err != nil {
				return invalid(path, err)
			}
		}
		return nil
	}
}

// IsName accepts what libvirt can take as an object's name, which it also uses as a file name.
func IsName(s *schema.Schema) {
	s.ValidateDiagFunc = func(value any, path cty.Path) diag.Diagnostics {
		name, _ := value.(string)
		if name == "" && s.Required {
			return invalid(path, errors.New("a name must not be empty"))
		}
		return invalid(path, CheckName(name))
	}
}

func CheckName(name string) error {
	switch {
	case strings.Contains(name, "/"):
		return fmt.Errorf("%q contains a slash, which libvirt does not allow in names", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q contains a control character; remove it", name)
	case name == "." || name == "..":
		return fmt.Errorf("%q cannot be a file name; choose another", name)
	}
	return CheckText(name)
}

// CheckText refuses what XML cannot carry, which would otherwise be altered silently.
func CheckText(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff
	}) {
		return errors.New("it contains a control character that XML cannot hold; remove it")
	}
	return nil
}

// IsIP accepts an address of either family, without a zone.
var IsIP = Matching(func(text string) bool {
	ip, err := netip.ParseAddr(text)
	return err == nil && ip.Zone() == ""
}, "is not an IP address such as 192.168.122.10 or fd00::10")

// IsCIDR accepts a subnet of either family.
var IsCIDR = Matching(func(text string) bool {
	_, err := netip.ParsePrefix(text)
	return err == nil
}, "is not a CIDR such as 10.0.1.0/24 or fd00::/64")

// IsSecretID is for an attribute that names a libvirt_secret. Its value may be a secret that was put there by mistake, so no error repeats it.
var IsSecretID = Check(func(text string) error {
	if id, err := uuid.Parse(text); err != nil || !strings.EqualFold(text, id.String()) {
		return errors.New("it is not a UUID such as 6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11; give the ID of the libvirt_secret, and never its value")
	}
	return nil
})
