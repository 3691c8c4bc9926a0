package xslt

import (
	"slices"
	"strings"
)

// An expression is compiled XPath.
type expression func(focus) value

func constant(v value) expression { return func(focus) value { return v } }

type xpathParser struct {
	*compiler
	source string
	tokens []token
	depth  int
}

func (c *compiler) newParser(source string) *xpathParser {
	return &xpathParser{compiler: c, source: source, tokens: tokenize(source)}
}

func (c *compiler) expression(source string) expression {
	p := c.newParser(source)
	e := p.binary(0)
	p.end()
	return e
}

func (p *xpathParser) peek(ahead int) token {
	if ahead < len(p.tokens) {
		return p.tokens[ahead]
	}
	return token{}
}

func (p *xpathParser) next() token {
	t := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return t
}

func (p *xpathParser) sees(symbols ...string) bool {
	return p.peek(0).kind == symbolToken && slices.Contains(symbols, p.peek(0).text)
}

func (p *xpathParser) accept(symbol string) bool {
	seen := p.sees(symbol)
	if seen {
		p.next()
	}
	return seen
}

func (p *xpathParser) expect(symbol string) {
	if !p.accept(symbol) {
		p.malformed()
	}
}

func (p *xpathParser) end() {
	if len(p.tokens) > 0 {
		p.malformed()
	}
}

func (p *xpathParser) malformed() {
	if len(p.tokens) == 0 {
		failf("the expression %.200q ends too early", p.source)
	}
	failf("the expression %.200q is malformed at %.20q", p.source, p.peek(0).text)
}

var precedence = [][]string{{"or"}, {"and"}, {"=", "!="}, {"<", "<=", ">", ">="}, {"+", "-"}, {"*", "div", "mod"}}

func (p *xpathParser) binary(level int) expression {
	if level == len(precedence) {
		return p.unary()
	}
	left := p.binary(level + 1)
	for p.sees(precedence[level]...) {
		left = operation(p.next().text, left, p.binary(level+1))
	}
	return left
}

func (p *xpathParser) unary() expression {
	if p.depth++; p.depth > maxNesting {
		failf("an expression nests more than %d deep", maxNesting)
	}
	defer func() { p.depth-- }()

	if p.accept("-") {
		operand := p.unary()
		return func(f focus) value { return -f.number(operand(f)) }
	}
	union := p.path()
	for p.accept("|") {
		left, right := union, p.path()
		union = func(f focus) value { return f.inOrder(slices.Concat(nodesOf(left(f)), nodesOf(right(f)))) }
	}
	return union
}

func (p *xpathParser) seesCall() bool {
	_, isNodeType := nodeTypes[p.peek(0).text]
	return p.peek(0).kind == nameToken && p.peek(1).text == "(" && !isNodeType
}

func (p *xpathParser) seesStep() bool {
	return p.peek(0).kind == nameToken && !p.seesCall() || p.sees("@", ".", "..")
}

func (p *xpathParser) path() expression {
	if p.sees("/", "//") || p.seesStep() {
		absolute, steps := p.locationPath()
		return func(f focus) value {
			if absolute {
				return f.follow(nodeSet{f.node.root()}, steps)
			}
			return f.follow(nodeSet{f.node}, steps)
		}
	}
	primary, predicates, steps := p.primary(), p.predicates(), p.moreSteps()
	if len(predicates)+len(steps) == 0 {
		return primary
	}
	return func(f focus) value { return f.follow(f.filter(nodesOf(primary(f)), predicates), steps) }
}

func (p *xpathParser) locationPath() (absolute bool, steps []step) {
	if p.sees("//") {
		return true, p.moreSteps()
	}
	if absolute = p.accept("/"); absolute && !p.seesStep() {
		return true, nil
	}
	return absolute, append([]step{p.step()}, p.moreSteps()...)
}

func (p *xpathParser) moreSteps() (steps []step) {
	for p.sees("/", "//") {
		if p.next().text == "//" {
			steps = append(steps, step{axis: anyDepth, test: anyNode})
		}
		steps = append(steps, p.step())
	}
	return steps
}

func (p *xpathParser) step() step {
	s := step{axis: "child"}
	switch {
	case p.accept("."):
		return step{axis: "self", test: anyNode}
	case p.accept(".."):
		return step{axis: "parent", test: anyNode}
	case p.accept("@"):
		s.axis = "attribute"
	case p.peek(1).text == "::":
		if s.axis = p.peek(0).text; axes[s.axis] == nil {
			p.malformed()
		}
		p.tokens = p.tokens[2:]
	}
	s.test = p.nodeTest(principalKind(s.axis))
	s.predicates = p.predicates()
	return s
}

func (p *xpathParser) nodeTest(principal nodeKind) nodeTest {
	if p.peek(0).kind != nameToken || p.seesCall() {
		p.malformed()
	}
	text := p.next().text
	if !p.accept("(") {
		return nameTest(p.at, text, principal)
	}
	test := nodeTypes[text]
	if text == "processing-instruction" && p.peek(0).kind == literalToken {
		test = nameTest(p.at, unquote(p.next().text), instructionNode)
	}
	p.expect(")")
	return test
}

func (p *xpathParser) predicates() (predicates []expression) {
	for p.accept("[") {
		predicates = append(predicates, p.binary(0))
		p.expect("]")
	}
	return predicates
}

func unquote(literal string) string { return literal[1 : len(literal)-1] }

func (p *xpathParser) primary() expression {
	switch kind := p.peek(0).kind; {
	case kind == literalToken:
		return constant(unquote(p.next().text))
	case kind == numberToken:
		return constant(parseNumber(p.next().text))
	case kind == variableToken:
		return p.reference(strings.TrimPrefix(p.next().text, "$"))
	case p.seesCall():
		return p.call()
	}
	p.expect("(")
	inner := p.binary(0)
	p.expect(")")
	return inner
}

func (p *xpathParser) call() expression {
	called := p.next().text
	p.expect("(")
	if called == "document" && p.peek(0).kind == literalToken && unquote(p.peek(0).text) == "" && p.peek(1).text == ")" {
		// document('') is the stylesheet itself, from which stylesheets copy namespace declarations.
		p.tokens = p.tokens[2:]
		return constant(nodeSet{p.at.root()})
	}
	var arguments []expression
	for !p.accept(")") {
		if len(arguments) > 0 {
			p.expect(",")
		}
		arguments = append(arguments, p.binary(0))
	}
	return callFunction(called, arguments)
}
