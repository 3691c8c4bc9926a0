// Package xslt applies users' stylesheets to generated XML.
//
// It runs the part of XSLT 1.0 that such stylesheets use, with libxslt's results, and hands the rest to xsltproc.
// It has an XPath evaluator of its own, because stylesheets need variables, current() and a bound on work.
package xslt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/transport/bom"
)

// Check reports whether Transform can run the stylesheet.
func Check(stylesheet string) error {
	if isBlank(stylesheet) {
		return nil
	}
	p, err := cached(stylesheet)
	if err != nil {
		return err
	}
	return p.check()
}

// Transform applies the stylesheet to the document. A blank stylesheet changes nothing.
// The result is one well-formed element, in UTF-8 and without an XML declaration.
func Transform(ctx context.Context, stylesheet, document string) (string, error) {
	if isBlank(stylesheet) {
		return document, nil
	}
	p, err := cached(stylesheet)
	if err != nil {
		return "", err
	}
	source, err := parseXML(document)
	if err != nil {
		return "", fmt.Errorf("the XML given to the stylesheet is malformed: %w", err)
	}
	result, err := p.transform(ctx, source)
	if err != nil {
		return "", err
	}
	return serializeResult(result)
}

// A processor is a stylesheet ready to run. It is safe for concurrent use.
type processor interface {
	check() error
	// transform may change source.
	transform(ctx context.Context, source *node) (*node, error)
}

// processors holds one entry for each stylesheet in a configuration and its state.
var processors concurrent.Map[string, func() (processor, error)]

func cached(stylesheet string) (processor, error) {
	entry, _ := processors.LoadOrStore(stylesheet, sync.OnceValues(func() (processor, error) { return prepare(stylesheet) }))
	return entry()
}

func prepare(stylesheet string) (processor, error) {
	root, err := parseXML(stylesheet)
	if err != nil {
		return nil, fmt.Errorf("the stylesheet is not well-formed XML: %w", err)
	}
	compiled, err := compile(root)
	if unsupported := new(unsupportedError); errors.As(err, &unsupported) {
		return newExternal(root, err)
	}
	return compiled, err
}

func isBlank(stylesheet string) bool { return strings.TrimSpace(bom.Strip(stylesheet)) == "" }

func serializeResult(root *node) (string, error) {
	elements := 0
	for _, child := range root.children {
		if child.kind == textNode && !isSpace(child.value) {
			return "", errors.New("the stylesheet wrote text outside the root element; " +
				"it needs a template that copies what it does not change, such as the identity transform")
		}
		if child.kind == elementNode {
			elements++
		}
	}
	if elements != 1 {
		return "", fmt.Errorf("the stylesheet wrote %d root elements, and libvirt needs one; start from the identity transform", elements)
	}
	return strings.TrimSpace(serialize(root)), nil
}

// An abort carries an error out of the recursive compiler and evaluator, as a panic that catch stops.
type abort struct{ err error }

func failf(format string, args ...any) { panic(abort{fmt.Errorf(format, args...)}) }

// unsupportedError names a construct that may be valid, but that only xsltproc runs.
type unsupportedError struct{ construct string }

func (e *unsupportedError) Error() string { return e.construct + " is not built in" }

func unsupportedf(format string, args ...any) {
	panic(abort{&unsupportedError{fmt.Sprintf(format, args...)}})
}

// catch runs work, and returns the error that it aborted with.
func catch(work func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case abort:
			err = recovered.err
		default:
			panic(recovered)
		}
	}()
	work()
	return nil
}

func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d of the stylesheet: %w", line, err)
}
