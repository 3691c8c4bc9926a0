package xslt

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A value is a string, float64, bool, nodeSet or fragment.
type value any

// A nodeSet in a value is in document order.
type nodeSet []*node

// A fragment is the tree that a variable's content built. Paths cannot enter it.
type fragment struct{ root *node }

func nodesOf(v value) nodeSet {
	nodes, ok := v.(nodeSet)
	if !ok {
		failf("nodes are needed here, but the expression gives text, a number, a boolean or a variable's content")
	}
	return nodes
}

func truth(v value) bool {
	switch v := v.(type) {
	case string:
		return v != ""
	case float64:
		return v != 0 && !math.IsNaN(v)
	case nodeSet:
		return len(v) > 0
	}
	return v != false
}

func (r *run) text(v value) (text string) {
	switch v := v.(type) {
	case string:
		text = v
	case bool:
		text = strconv.FormatBool(v)
	case float64:
		text = formatNumber(v)
	case fragment:
		text = r.textOf(v.root)
	case nodeSet:
		if len(v) > 0 {
			text = r.textOf(v[0])
		}
	}
	r.spend(1 + len(text)/bytesPerStep)
	return text
}

func (r *run) textOf(n *node) string {
	if n.kind != rootNode && n.kind != elementNode {
		return n.value
	}
	var text strings.Builder
	n.walk(func(descendant *node) {
		r.spend(1)
		if descendant.kind == textNode {
			text.WriteString(descendant.value)
		}
	})
	return text.String()
}

func (r *run) number(v value) float64 {
	switch v := v.(type) {
	case float64:
		return v
	case bool:
		if v {
			return 1
		}
		return 0
	}
	return parseNumber(r.text(v))
}

var signedNumber = regexp.MustCompile(`^-?` + numberSyntax + `$`)

func parseNumber(text string) float64 {
	text = strings.Trim(text, spaces)
	if !signedNumber.MatchString(text) {
		return math.NaN()
	}
	// Out of range, the result is an infinity.
	number, _ := strconv.ParseFloat(text, 64)
	return number
}

// formatNumber follows libxml2, which keeps 15 digits and, against the standard, uses exponents.
func formatNumber(number float64) string {
	size := math.Abs(number)
	switch {
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 0):
		return strings.TrimPrefix(strconv.FormatFloat(number, 'f', 0, 64), "+") + "inity"
	case number == math.Trunc(number) && number > math.MinInt32 && number < math.MaxInt32:
		return strconv.Itoa(int(number))
	case size > 1e9 || size < 1e-5:
		digits, exponent, _ := strings.Cut(strconv.FormatFloat(number, 'e', 14, 64), "e")
		return trimFraction(digits) + "e" + exponent
	}
	magnitude := int(math.Log10(size))
	if magnitude > 0 {
		magnitude++
	}
	return trimFraction(strconv.FormatFloat(number, 'f', 15-magnitude, 64))
}

func trimFraction(digits string) string {
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
}

var arithmetic = map[string]func(a, b float64) float64{
	"+":   func(a, b float64) float64 { return a + b },
	"-":   func(a, b float64) float64 { return a - b },
	"*":   func(a, b float64) float64 { return a * b },
	"div": func(a, b float64) float64 { return a / b },
	"mod": math.Mod,
}

var orderings = map[string]func(a, b float64) bool{
	"<":  func(a, b float64) bool { return a < b },
	"<=": func(a, b float64) bool { return a <= b },
	">":  func(a, b float64) bool { return a > b },
	">=": func(a, b float64) bool { return a >= b },
}

func operation(operator string, left, right expression) expression {
	calculate := arithmetic[operator]
	return func(f focus) value {
		f.spend(1)
		switch {
		case operator == "or":
			return truth(left(f)) || truth(right(f))
		case operator == "and":
			return truth(left(f)) && truth(right(f))
		case calculate != nil:
			return calculate(f.number(left(f)), f.number(right(f)))
		}
		return f.compare(operator, left(f), right(f))
	}
}

// compare is true if any pair of the two sides' members compares true.
func (r *run) compare(operator string, left, right value) bool {
	others := r.members(right, left)
	for _, a := range r.members(left, right) {
		for _, b := range others {
			if r.compareSingle(operator, a, b) {
				return true
			}
		}
	}
	return false
}

func (r *run) members(v, comparedWith value) (members []value) {
	if tree, ok := v.(fragment); ok {
		v = nodeSet{tree.root}
	}
	nodes, ok := v.(nodeSet)
	switch {
	case !ok:
		return []value{v}
	case is[bool](comparedWith):
		return []value{truth(v)}
	}
	for _, n := range nodes {
		members = append(members, r.text(nodeSet{n}))
	}
	return members
}

func is[T any](v value) bool {
	_, ok := v.(T)
	return ok
}

func (r *run) compareSingle(operator string, a, b value) bool {
	var equal bool
	switch ordered := orderings[operator]; {
	case ordered != nil:
		return ordered(r.number(a), r.number(b))
	case is[bool](a) || is[bool](b):
		equal = truth(a) == truth(b)
	case is[float64](a) || is[float64](b):
		equal = r.number(a) == r.number(b)
	default:
		equal = r.text(a) == r.text(b)
	}
	return equal == (operator == "=")
}
