package xslt

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

type function struct {
	least, most int
	call        func(f focus, args []value) value
}

var functions = map[string]function{
	"last":     {0, 0, func(f focus, _ []value) value { return float64(f.size) }},
	"position": {0, 0, func(f focus, _ []value) value { return float64(f.position) }},
	"current":  {0, 0, func(f focus, _ []value) value { return nodeSet{f.current} }},
	"count":    {1, 1, func(_ focus, args []value) value { return float64(len(nodesOf(args[0]))) }},

	"name":          ofName(name.String),
	"local-name":    ofName(func(n name) string { return n.local }),
	"namespace-uri": ofName(func(n name) string { return n.space }),

	"string":          ofTexts(0, 1, func(s []string) value { return s[0] }),
	"concat":          ofTexts(2, maxTokens, func(s []string) value { return strings.Join(s, "") }),
	"starts-with":     ofTexts(2, 2, func(s []string) value { return strings.HasPrefix(s[0], s[1]) }),
	"contains":        ofTexts(2, 2, func(s []string) value { return strings.Contains(s[0], s[1]) }),
	"string-length":   ofTexts(0, 1, func(s []string) value { return float64(utf8.RuneCountInString(s[0])) }),
	"normalize-space": ofTexts(0, 1, func(s []string) value { return strings.Join(fields(s[0]), " ") }),
	"translate":       ofTexts(3, 3, translate),
	"substring":       {2, 3, substring},
	"substring-before": ofTexts(2, 2, func(s []string) value {
		return s[0][:max(strings.Index(s[0], s[1]), 0)]
	}),
	"substring-after": ofTexts(2, 2, func(s []string) value {
		_, after, _ := strings.Cut(s[0], s[1])
		return after
	}),

	"boolean": {1, 1, func(_ focus, args []value) value { return truth(args[0]) }},
	"not":     {1, 1, func(_ focus, args []value) value { return !truth(args[0]) }},
	"true":    {0, 0, func(focus, []value) value { return true }},
	"false":   {0, 0, func(focus, []value) value { return false }},

	"number":  {0, 1, func(f focus, args []value) value { return f.number(args[0]) }},
	"sum":     {1, 1, sum},
	"floor":   ofNumber(math.Floor),
	"ceiling": ofNumber(math.Ceil),
	"round":   ofNumber(round),
}

// externalFunctions are the rest of XPath's and XSLT's.
var externalFunctions = []string{
	"id", "lang", "key", "document", "format-number", "generate-id", "unparsed-entity-uri",
	"system-property", "element-available", "function-available",
}

func callFunction(called string, arguments []expression) expression {
	fn, builtIn := functions[called]
	switch {
	case strings.Contains(called, ":") || slices.Contains(externalFunctions, called):
		unsupportedf("the function %s()", called)
	case !builtIn:
		failf("XPath 1.0 has no function %s()", called)
	case len(arguments) < fn.least || len(arguments) > fn.most:
		failf("%s() cannot take %d arguments", called, len(arguments))
	case len(arguments) == 0 && fn.most == 1:
		arguments = []expression{func(f focus) value { return nodeSet{f.node} }}
	}
	return func(f focus) value {
		f.spend(1 + len(arguments))
		args := make([]value, len(arguments))
		for i, argument := range arguments {
			args[i] = argument(f)
		}
		return fn.call(f, args)
	}
}

func ofName(part func(name) string) function {
	return function{0, 1, func(_ focus, args []value) value {
		if nodes := nodesOf(args[0]); len(nodes) > 0 {
			return part(nodes[0].name)
		}
		return ""
	}}
}

func ofTexts(least, most int, call func([]string) value) function {
	return function{least, most, func(f focus, args []value) value {
		texts := make([]string, len(args))
		for i, arg := range args {
			texts[i] = f.text(arg)
		}
		return call(texts)
	}}
}

func ofNumber(call func(float64) float64) function {
	return function{1, 1, func(f focus, args []value) value { return call(f.number(args[0])) }}
}

// round takes halves towards positive infinity.
func round(number float64) float64 {
	rounded := math.Floor(number)
	if number-rounded >= 0.5 {
		rounded++
	}
	return math.Copysign(rounded, number)
}

func sum(f focus, args []value) value {
	total := 0.0
	for _, n := range nodesOf(args[0]) {
		total += f.number(nodeSet{n})
	}
	return total
}

func substring(f focus, args []value) value {
	first, end := round(f.number(args[1])), math.Inf(1)
	if len(args) == 3 {
		end = first + round(f.number(args[2]))
	}
	position := 0.0
	return strings.Map(func(r rune) rune {
		if position++; position >= first && position < end {
			return r
		}
		return -1
	}, f.text(args[0]))
}

func translate(s []string) value {
	replacements, to := map[rune]rune{}, []rune(s[2])
	for i, r := range slices.Backward([]rune(s[1])) {
		replacements[r] = -1
		if i < len(to) {
			replacements[r] = to[i]
		}
	}
	return strings.Map(func(r rune) rune {
		if replacement, ok := replacements[r]; ok {
			return replacement
		}
		return r
	}, s[0])
}
