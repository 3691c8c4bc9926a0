// Package xslt applies users' stylesheets to generated XML.
package xslt

import (
	"context"
	"errors"
	"strings"
)

// Check reports whether Transform can run the stylesheet.
func Check(stylesheet string) error {
	if strings.TrimSpace(stylesheet) != "" {
		return errors.New("stylesheets are not supported")
	}
	return nil
}

// Transform applies the stylesheet to the document. A blank stylesheet changes nothing.
func Transform(_ context.Context, stylesheet, document string) (string, error) {
	return document, Check(stylesheet)
}
