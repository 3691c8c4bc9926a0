// Package xmlgen maps specs to and from libvirt's XML, and says what a change needs. It does no I/O.
package xmlgen

import "strings"

// Class is what it takes to apply a change. Classes are ordered by cost.
type Class int

const (
	// Live changes leave the object running.
	Live Class = iota + 1
	// Restart changes stop and start the object, which keeps its identity and data.
	Restart
	// Replace changes destroy the object and make a new one.
	Replace
)

func (c Class) String() string {
	return map[Class]string{Live: "live", Restart: "restart", Replace: "replace"}[c]
}

// Rule is the class of an attribute.
type Rule struct {
	Class Class
	// Note is a sentence that qualifies the class, for the manual.
	Note string
}

// Rules maps attribute paths without indexes, such as "disk.bus", to their rules.
type Rules map[string]Rule

// For returns the rule of an attribute, or else that of the nearest block around it.
func (r Rules) For(path string) (Rule, bool) {
	for {
		if rule, ok := r[path]; ok {
			return rule, true
		}
		dot := strings.LastIndexByte(path, '.')
		if dot < 0 {
			return Rule{}, false
		}
		path = path[:dot]
	}
}
