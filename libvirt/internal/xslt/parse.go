package xslt

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"terraform-provider-libvirt/transport/bom"
)

var (
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	literalSpaces = strings.NewReplacer("\n", " ", "\t", " ")
)

// xmlParser builds a tree from encoding/xml's tokens, which know nothing of well-formed nesting or prefixes.
type xmlParser struct {
	text        string
	decoder     *xml.Decoder
	open        *node
	depth, line int
	hasRoot     bool
}

func parseXML(text string) (*node, error) {
	if len(text) > maxOutput {
		return nil, fmt.Errorf("it is larger than %d MiB", maxOutput>>20)
	}
	text = lineEnds.Replace(bom.Strip(text))
	root := new(node)
	p := &xmlParser{text: text, decoder: newDecoder(text, map[string]string{}), open: root}
	if err := catch(p.parse); err != nil {
		return nil, fmt.Errorf("line %d: %w", p.line, err)
	}
	order := 0
	root.walk(func(n *node) {
		n.order = order
		for i, attribute := range n.attributes {
			attribute.order = order + 2 + i
		}
		// One place is left for the namespace nodes.
		order += 2 + len(n.attributes)
	})
	return root, nil
}

func newDecoder(text string, entities map[string]string) *xml.Decoder {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Entity = entities
	// Terraform's strings are UTF-8, whatever their declaration says.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder
}

func (p *xmlParser) parse() {
	for {
		start := p.decoder.InputOffset()
		p.line, _ = p.decoder.InputPos()
		token, err := p.decoder.RawToken()
		switch syntax := new(xml.SyntaxError); {
		case errors.As(err, &syntax):
			p.line = syntax.Line
			failf("%s", syntax.Msg)
		case errors.Is(err, io.EOF) && p.depth > 0:
			failf("<%s> of line %d is never closed", p.open.name, p.open.line)
		case errors.Is(err, io.EOF) && p.hasRoot:
			return
		case errors.Is(err, io.EOF):
			failf("there is no root element")
		case err != nil:
			failf("%w", err)
		}
		p.take(token, p.text[start:p.decoder.InputOffset()])
	}
}

func (p *xmlParser) take(token xml.Token, source string) {
	switch token := token.(type) {
	case xml.StartElement:
		p.start(p.normalized(token, source))
	case xml.EndElement:
		if p.depth == 0 || rawName(token.Name) != p.open.name.String() {
			failf("</%s> does not close the open element", rawName(token.Name))
		}
		p.open = p.open.parent
		p.depth--
	case xml.CharData:
		if p.depth > 0 {
			p.open.addText(string(token))
		} else if !isSpace(string(token)) {
			failf("there is text outside the root element; to use a file, write file(\"its path\")")
		}
	case xml.Comment:
		p.open.add(&node{kind: commentNode, value: string(token)})
	case xml.ProcInst:
		if token.Target != "xml" {
			p.open.add(&node{kind: instructionNode, name: plainName(token.Target), value: string(token.Inst)})
		}
	case xml.Directive:
		p.doctype(string(token))
	}
}

// normalized turns line breaks and tabs in attribute values into spaces, but not references to them.
func (p *xmlParser) normalized(tag xml.StartElement, source string) xml.StartElement {
	if strings.ContainsAny(source, "\n\t") {
		token, _ := newDecoder(literalSpaces.Replace(source), p.decoder.Entity).RawToken()
		if again, ok := token.(xml.StartElement); ok {
			return again
		}
	}
	return tag
}

func rawName(n xml.Name) string { return name{expandedName{local: n.Local}, n.Space}.String() }

func (p *xmlParser) start(tag xml.StartElement) {
	if p.depth == 0 && p.hasRoot {
		failf("<%s> is a second root element", rawName(tag.Name))
	}
	if p.depth++; p.depth > maxNesting {
		failf("elements nest more than %d deep", maxNesting)
	}
	element := p.open.add(&node{kind: elementNode, line: p.line})
	p.open, p.hasRoot = element, true

	var attributes []xml.Attr
	for _, attribute := range tag.Attr {
		switch key := splitName(rawName(attribute.Name)); {
		case key.String() == "xmlns":
			declare(element, binding{"", attribute.Value})
		case key.prefix == "xmlns":
			declare(element, binding{key.local, attribute.Value})
		default:
			attributes = append(attributes, attribute)
		}
	}
	element.name = element.resolve(rawName(tag.Name), elementNode)
	for _, attribute := range attributes {
		key := element.resolve(rawName(attribute.Name), attributeNode)
		if element.findAttribute(key.expandedName) != nil {
			failf("the attribute %s is given twice", key)
		}
		element.setAttribute(key, attribute.Value)
	}
}

func declare(element *node, b binding) {
	if indexOfPrefix(element.bindings, b.prefix) >= 0 || b.prefix == "xmlns" || b.prefix != "" && b.space == "" ||
		(b.prefix == "xml") != (b.space == xmlSpace) {
		failf("the declaration of the namespace prefix %q is repeated, reserved or empty", b.prefix)
	}
	element.bindings = append(element.bindings, b)
}

const entityDeclaration = `<!ENTITY\s+(` + ncName + `)\s+("(?:[^"<&%]|&#\w+;)*"|'(?:[^'<&%]|&#\w+;)*')\s*>`

var (
	textEntity    = regexp.MustCompile(entityDeclaration)
	simpleDoctype = regexp.MustCompile(`^DOCTYPE\s+[^\s\[]+\s*(?:\[(?:\s|` + entityDeclaration + `)*\]\s*)?$`)
)

// doctype accepts entities that stand for plain text. Others could name a file, or hide a call that reads one.
func (p *xmlParser) doctype(directive string) {
	if p.hasRoot || !simpleDoctype.MatchString(directive) {
		failf("a DOCTYPE may declare only entities of plain text, because %s", readsNothing)
	}
	for _, entity := range textEntity.FindAllStringSubmatch(directive, -1) {
		var text string
		if err := xml.Unmarshal([]byte("<e>"+entity[2][1:len(entity[2])-1]+"</e>"), &text); err != nil {
			failf("the entity %s is malformed", entity[1])
		}
		if len(text)*strings.Count(p.text, "&") > maxOutput {
			failf("the entity %s could expand to more than %d MiB", entity[1], maxOutput>>20)
		}
		p.decoder.Entity[entity[1]] = text
	}
}
