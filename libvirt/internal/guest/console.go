package guest

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

const (
	consoleBytes = 8 << 10
	consoleLines = 15
)

// A ConsoleRecording keeps the end of what a guest prints during a wait: libvirt keeps no history.
type ConsoleRecording struct {
	Stop context.CancelFunc

	mu   sync.Mutex
	tail []byte
	err  error
}

func (g Guest) RecordConsole(ctx context.Context, spec *xmlgen.Domain) *ConsoleRecording {
	ctx, stop := context.WithCancel(ctx)
	recording := &ConsoleRecording{Stop: stop}
	if len(spec.Consoles) > 0 {
		go func() {
			err := g.Host.Stream(ctx, func(l *libvirt.Libvirt) error { return l.DomainOpenConsole(g.Handle, nil, recording, 0) })
			recording.mu.Lock()
			defer recording.mu.Unlock()
			recording.err = err
		}()
	}
	return recording
}

func (r *ConsoleRecording) Write(output []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail = append(r.tail, output...)
	r.tail = r.tail[max(0, len(r.tail)-consoleBytes):]
	return len(output), nil
}

func (r *ConsoleRecording) LastLines(spec *xmlgen.Domain) string {
	if len(spec.Consoles) == 0 {
		return `The guest has no serial console. To see its output here, add: console { type = "pty", target_port = "0" }`
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	lines := strings.FieldsFunc(Printable(string(r.tail)), func(r rune) bool { return r == '\n' })
	if file := cmp.Or(spec.Consoles[0].LogFile, spec.Consoles[0].SourcePath); len(lines) == 0 && file != "" {
		return "The serial console's output is in " + file + " on the host."
	} else if len(lines) == 0 && session.IsRefusal(r.err) {
		return "The serial console could not be read: " + r.err.Error()
	} else if len(lines) == 0 {
		return "The serial console printed nothing during the wait."
	}
	return "Last lines of the serial console:\n  " + strings.Join(lines[max(0, len(lines)-consoleLines):], "\n  ")
}

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-9;?]*[ -/]*[@-~]|.)`)

// Printable keeps a guest's output from controlling the user's terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || unicode.IsPrint(r) {
			return r
		}
		return -1
	}, escapeSequence.ReplaceAllString(text, ""))
}
