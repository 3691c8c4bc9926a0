package tfkit

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/go-cty/cty"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"

	"terraform-provider-libvirt/libvirt/internal/report"
)

func summaryOf(verb, typeName, name string) string {
	if name == "" {
		return fmt.Sprintf("Cannot %s %s", verb, typeName)
	}
	return fmt.Sprintf("Cannot %s %s %q", verb, typeName, name)
}

// diagnose turns an error into a diagnostic that points at the attribute it blames.
func diagnose(summary string, err error) diag.Diagnostics {
	if err == nil {
		return nil
	}
	diagnostic := diag.Diagnostic{Severity: diag.Error, Summary: summary, Detail: err.Error()}
	if blamed := new(report.Error); errors.As(err, &blamed) {
		diagnostic.AttributePath = attributePath(blamed.Attribute)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		diagnostic.Detail += "\n\nThe operation ran out of time. The timeouts block can allow it more."
	case errors.Is(err, context.Canceled):
		diagnostic.Detail += "\n\nThe operation was interrupted. Apply again to finish it."
	}
	return diag.Diagnostics{diagnostic}
}

// diagnosed runs an operation and returns its warnings and its error.
func diagnosed(ctx context.Context, summary string, operation func(context.Context) error) diag.Diagnostics {
	ctx, warnings := report.Collect(ctx)
	diagnostics := diagnose(summary, operation(ctx))
	for _, warning := range warnings() {
		diagnostics = append(diagnostics, diag.Diagnostic{Severity: diag.Warning, Summary: warning.Summary, Detail: warning.Detail})
	}
	return diagnostics
}

func attributePath(dottedPath string) cty.Path {
	var path cty.Path
	for step := range strings.SplitSeq(dottedPath, ".") {
		if index, err := strconv.Atoi(step); err == nil {
			path = path.IndexInt(index)
		} else {
			path = path.GetAttr(step)
		}
	}
	return path
}

func dotted(path cty.Path) string {
	var steps []string
	for _, step := range path {
		switch step := step.(type) {
		case cty.GetAttrStep:
			steps = append(steps, step.Name)
		case cty.IndexStep:
			if step.Key.Type() == cty.Number {
				steps = append(steps, step.Key.AsBigFloat().String())
			}
		}
	}
	return strings.Join(steps, ".")
}
