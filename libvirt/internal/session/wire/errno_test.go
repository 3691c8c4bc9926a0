package wire

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/digitalocean/go-libvirt"
)

func encodeError(random *rand.Rand, answer libvirt.Error, int1 int32) xdr {
	x := xdr(nil).word(answer.Code).word(18).word(1).text(answer.Message).word(2)
	if random.IntN(2) == 0 {
		x = x.word(0)
	} else {
		x = x.word(1).text("guest").hyper(1).hyper(2).word(3)
	}
	for range 3 {
		if length := random.IntN(10); length == 0 {
			x = x.word(0)
		} else {
			x = x.word(1).text(strings.Repeat("s", length))
		}
	}
	return x.word(uint32(int1)).word(0).word(0)
}

func TestOnlySystemErrorsHaveAnErrno(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 200 {
		code, int1, want := libvirt.ErrSystemError, random.Int32N(140)-1, int32(0)
		if i%4 == 0 {
			code = libvirt.ErrXMLDetail
		} else {
			want = max(int1, 0)
		}
		answer := libvirt.Error{Code: uint32(code), Message: fmt.Sprint("Gerät ", i)}
		payload := encodeError(random, answer, int1)
		for cut := range len(payload) - 8 {
			if err := remoteError(payload[:cut]); err == nil || Errno(err) != 0 && Errno(err) != want {
				t.Fatalf("cut at %d, %v has the errno %d", cut, err, Errno(err))
			}
		}
		err := fmt.Errorf("wrapped: %w", remoteError(payload))
		if !errors.Is(err, answer) || err.Error() != "wrapped: "+answer.Message || Errno(err) != want {
			t.Fatalf("%v has the errno %d, want %d", err, Errno(err), want)
		}
	}
	if Errno(nil) != 0 {
		t.Error("success has an errno")
	}
}
