package storage

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/transport"
)

func TestOnlyADroppedLinkStartsAVolumeAgain(t *testing.T) {
	dialer, err := transport.New("qemu+unix:///system?socket="+t.TempDir()+"/none", transport.Options{})
	must(t, err)
	b := &volumeBuilder{host: NewHost(session.New(dialer))}
	dropped, refusal := libvirt.ErrInterrupted, noVolume("disk")
	for name, c := range map[string]struct {
		outcomes      []error
		undoErr, want error
		steps         string
	}{
		"a success":         {[]error{nil}, nil, nil, "work"},
		"a refusal":         {[]error{refusal}, nil, refusal, "work"},
		"one drop":          {[]error{dropped, nil}, nil, nil, "work undo work"},
		"drops without end": {[]error{dropped, dropped, dropped}, nil, dropped, "work undo work undo work"},
		"a failed undo":     {[]error{dropped}, dropped, dropped, "work undo"},
	} {
		var steps []string
		err := b.retryDropped(t.Context(), func(context.Context) error {
			steps = append(steps, "undo")
			return c.undoErr
		}, func() error {
			steps = append(steps, "work")
			return c.outcomes[len(steps)/2]
		})
		if !errors.Is(err, c.want) || strings.Join(steps, " ") != c.steps {
			t.Errorf("%s gave %v after %v", name, err, steps)
		}
	}
}
