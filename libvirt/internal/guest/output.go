package guest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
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

// Screenshot saves the guest's screen as a PNG file on this machine, and returns its path.
func (g Guest) Screenshot(ctx context.Context) (string, error) {
	var shot bytes.Buffer
	// go-libvirt fails to decode the reply after it has delivered the image.
	err := g.Host.Stream(ctx, func(l *libvirt.Libvirt) error {
		if _, err := l.DomainScreenshot(g.Handle, &shot, 0, 0); shot.Len() == 0 {
			return errors.Join(errors.New("no image"), err)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	content, err := asPNG(shot.Bytes())
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "libvirt-"+g.ID()+"-*.png")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// asPNG converts the PPM that older QEMUs give.
func asPNG(shot []byte) ([]byte, error) {
	if bytes.HasPrefix(shot, []byte("\x89PNG")) {
		return shot, nil
	}
	const longestSide = 1 << 14
	var width, height int
	reader := bytes.NewReader(shot)
	_, err := fmt.Fscanf(reader, "P6\n%d %d\n255\n", &width, &height)
	if err != nil || min(width, height) < 1 || max(width, height) > longestSide || reader.Len() < 3*width*height {
		return nil, errors.New("the screenshot is neither PNG nor PPM")
	}
	pixels := shot[len(shot)-reader.Len():]
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		copy(picture.Pix[4*i:], pixels[3*i:3*i+3])
		picture.Pix[4*i+3] = 0xff
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, picture)
	return encoded.Bytes(), err
}
