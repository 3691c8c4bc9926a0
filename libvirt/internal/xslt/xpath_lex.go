package xslt

import (
	"regexp"
	"slices"
	"strings"
)

type tokenKind int

const (
	endToken tokenKind = iota
	symbolToken
	nameToken
	numberToken
	literalToken
	variableToken
)

type token struct {
	kind tokenKind
	text string
}

const numberSyntax = `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`

var tokenSyntax = []struct {
	kind   tokenKind
	syntax *regexp.Regexp
}{
	{numberToken, regexp.MustCompile(`^` + numberSyntax)},
	{literalToken, regexp.MustCompile(`^(?:"[^"]*"|'[^']*')`)},
	{variableToken, regexp.MustCompile(`^\$` + ncName + `(?::` + ncName + `)?`)},
	{nameToken, regexp.MustCompile(`^(?:\*|` + ncName + `(?::\*|:` + ncName + `)?)`)},
	{symbolToken, regexp.MustCompile(`^(?:\.\.|::|//|!=|<=|>=|[-+=<>|/()\[\]@,.])`)},
}

const maxTokens = 10_000

func tokenize(expression string) (tokens []token) {
	for rest := strings.TrimLeft(expression, spaces); rest != ""; {
		t := firstToken(rest)
		if t.kind == endToken {
			failf("the expression %.200q is malformed at %.20q", expression, rest)
		}
		// After an operand, *, and, or, div and mod are operators.
		if t.kind == nameToken && len(tokens) > 0 && endsOperand(tokens[len(tokens)-1]) {
			t.kind = symbolToken
		}
		if tokens = append(tokens, t); len(tokens) > maxTokens {
			failf("an expression has more than %d parts", maxTokens)
		}
		rest = strings.TrimLeft(rest[len(t.text):], spaces)
	}
	return tokens
}

func firstToken(text string) token {
	for _, candidate := range tokenSyntax {
		if match := candidate.syntax.FindString(text); match != "" {
			return token{candidate.kind, match}
		}
	}
	return token{}
}

func endsOperand(t token) bool {
	return t.kind != symbolToken || slices.Contains([]string{")", "]", ".", ".."}, t.text)
}
