package network

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

// serveSavedGuest stands for a daemon whose one saved guest cannot be read, for a reason that no daemon of the lab gives.
func serveSavedGuest(client net.Conn, message string) {
	defer client.Close()
	const headerLength, callListDomains, callReadSaved, reply, failed = 28, 273, 388, 1, 1
	number := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	text := func(s string) []byte { return slices.Concat(number(len(s)), []byte(s), make([]byte, -len(s)&3)) }
	for {
		header := make([]byte, headerLength)
		if _, err := io.ReadFull(client, header); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, client, int64(binary.BigEndian.Uint32(header)-headerLength))
		status, body := 0, make([]byte, 8)
		switch binary.BigEndian.Uint32(header[12:]) {
		case callListDomains:
			body = slices.Concat(number(1), text("web"), make([]byte, 20), number(1))
		case callReadSaved:
			status, body = failed, slices.Concat(number(int(libvirt.ErrOperationFailed)), number(0), number(1), text(message), make([]byte, 32))
		}
		_, _ = client.Write(slices.Concat(number(headerLength+len(body)), header[4:16], number(reply), header[20:24], number(status), body))
	}
}

func TestSavedGuestIsPassedOverOnlyForItsImage(t *testing.T) {
	for message, passedOver := range map[string]bool{"image magic is incorrect": true, "unknown procedure: 388": false} {
		// A test's own directory has too long a name for a socket.
		directory, err := os.MkdirTemp("", "saved")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.RemoveAll(directory) })
		listener, err := net.Listen("unix", directory+"/sock")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			if client, err := listener.Accept(); err == nil {
				serveSavedGuest(client, message)
			}
		}()
		saved, err := savedGuests(t.Context(), connect(t, "qemu+unix:///system?socket="+directory+"/sock"))
		if len(saved) > 0 || (err == nil) != passedOver {
			t.Errorf("%q gave %v, %v", message, saved, err)
		}
	}
}
