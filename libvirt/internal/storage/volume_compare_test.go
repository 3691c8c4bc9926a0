package storage

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"terraform-provider-libvirt/libvirt/internal/image"
)

// cutAtRandom gives the content in pieces of any length, and zeros now as holes and now as data.
func cutAtRandom(random *rand.Rand, content []byte) func() (piece, error) {
	return func() (piece, error) {
		if len(content) == 0 {
			return piece{}, io.EOF
		}
		data := content[:1+random.IntN(min(len(content), 20))]
		content = content[len(data):]
		if image.IsZero(data) && random.IntN(2) == 0 {
			return piece{hole: uint64(len(data))}, nil
		}
		return piece{data: data}, nil
	}
}

func TestComparisonIgnoresHowContentIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		x := make([]byte, random.IntN(200))
		for i := range x {
			if random.IntN(30) == 0 {
				x[i] = 1
			}
		}
		y := bytes.Clone(x)
		switch change := random.IntN(4); {
		case change == 0:
			y = append(y, 0)
		case change == 1 && len(y) > 0:
			y[random.IntN(len(y))] ^= 1
		}
		if random.IntN(2) == 0 {
			x, y = y, x
		}
		var done atomic.Uint64
		same, err := samePieces(cutAtRandom(random, x), cutAtRandom(random, y), &done)
		matched := int(done.Load())
		if err != nil || same != bytes.Equal(x, y) || !bytes.Equal(x[:matched], y[:matched]) || same && matched != len(x) {
			t.Fatalf("%v and %v are the same: %t, after %d bytes: %v", x, y, same, matched, err)
		}
	}
}

func TestComparisonStopsEarlyAndKeepsErrors(t *testing.T) {
	var done atomic.Uint64
	endless := func(p piece) func() (piece, error) { return func() (piece, error) { return p, nil } }
	if same, err := samePieces(endless(piece{hole: 1 << 40}), endless(piece{data: []byte{0, 1}}), &done); same || err != nil {
		t.Errorf("a hole is the same as data: %t, %v", same, err)
	}
	failure := errors.New("failure")
	ended := func() (piece, error) { return piece{}, io.EOF }
	if same, err := samePieces(ended, func() (piece, error) { return piece{}, failure }, &done); same || !errors.Is(err, failure) {
		t.Errorf("a failure gave %t, %v", same, err)
	}
}
