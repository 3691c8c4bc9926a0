// Package report carries errors, warnings and progress to the user from code that does not know the SDK.
package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"terraform-provider-libvirt/libvirt/internal/poll"
)

// Error blames an attribute, given as a dotted path such as "disk.0.volume_id".
type Error struct {
	Attribute string
	Err       error
}

func (e *Error) Error() string { return e.Attribute + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func Errorf(attribute, format string, args ...any) error {
	return &Error{Attribute: attribute, Err: fmt.Errorf(format, args...)}
}

// Warning is something the user should know about an operation that went on.
type Warning struct {
	Summary, Detail string
}

type collector struct {
	mu       sync.Mutex
	warnings []Warning
}

type collectorKey struct{}

// Collect returns a context that gathers warnings, and a function that returns them.
func Collect(ctx context.Context) (context.Context, func() []Warning) {
	c := new(collector)
	return context.WithValue(ctx, collectorKey{}, c), func() []Warning {
		c.mu.Lock()
		defer c.mu.Unlock()
		return slices.Clone(c.warnings)
	}
}

// Warnf records a warning, once however often it is repeated.
func Warnf(ctx context.Context, summary, format string, args ...any) {
	warning := Warning{Summary: summary, Detail: fmt.Sprintf(format, args...)}
	c, ok := ctx.Value(collectorKey{}).(*collector)
	if !ok {
		tflog.Warn(ctx, warning.Summary+": "+warning.Detail)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// Announcef warns of what a plan is going to do, in one line. That line is the summary, because
// Terraform shows only the first of the warnings that share one.
func Announcef(ctx context.Context, format string, args ...any) {
	Warnf(ctx, "This plan "+fmt.Sprintf(format, args...), "")
}

// Names lists names in order for an announcement, such as "`a`, `b` and `c`".
func Names(names []string) string {
	names = slices.Sorted(slices.Values(names))
	if last := len(names) - 1; last > 0 {
		return "`" + strings.Join(names[:last], "`, `") + "` and `" + names[last] + "`"
	}
	return "`" + strings.Join(names, "") + "`"
}

// FirstFew lists items in the order given, such as "a, b, c, d, e and 7 more".
func FirstFew(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// LogProgress logs a long job's status now and at intervals, until it is stopped.
func LogProgress(ctx context.Context, status func() string) (stop func()) {
	const interval = 10 * time.Second
	Progressf(ctx, "%s", status())
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for poll.Sleep(ctx, interval) == nil {
			Progressf(ctx, "%s", status())
		}
	}()
	return stop
}

// Progressf logs a step of a long operation.
func Progressf(ctx context.Context, format string, args ...any) {
	tflog.Info(ctx, fmt.Sprintf(format, args...))
}
