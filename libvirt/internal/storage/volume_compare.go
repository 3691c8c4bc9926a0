package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"sync/atomic"

	"terraform-provider-libvirt/libvirt/internal/image"
	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// A comparison names two volumes as they were at one time.
type comparison [2]struct {
	host           *Host
	path, modified string
	length         uint64
}

// A hostedVolume is a volume with its host.
type hostedVolume struct {
	host   *Host
	volume *xmlgen.Volume
}

// SameContent proves that two volumes on any hosts hold the same bytes, by reading both. A hole is the same as zeros.
func SameContent(ctx context.Context, a *Host, x *xmlgen.Volume, b *Host, y *xmlgen.Volume) (bool, error) {
	if one, err := isOneVolume(ctx, a, x, b, y); one || err != nil || contentLength(x) != contentLength(y) {
		return one, err
	}
	pair := inLockOrder(a, x, b, y)
	compare := func() (bool, error) { return withBoth(ctx, pair, readAndCompare) }
	if x.Modified == "" || y.Modified == "" {
		// Nothing would show that the answer is out of date.
		return compare()
	}
	var key comparison
	for i, side := range pair {
		key[i].host, key[i].path, key[i].modified, key[i].length = side.host, side.volume.Path, side.volume.Modified, side.volume.Length
	}
	return pair[0].host.sameContent.Get(ctx, key, compare)
}

// MayBeSame is a cheap SameContent for plans. It goes by format and sizes, and by the bytes at both ends.
func MayBeSame(ctx context.Context, a *Host, x *xmlgen.Volume, b *Host, y *xmlgen.Volume) (bool, error) {
	alike := contentFormat(x) == contentFormat(y) && x.Capacity == y.Capacity && contentLength(x) == contentLength(y)
	if one, err := isOneVolume(ctx, a, x, b, y); one || err != nil || !alike {
		return one, err
	}
	return withBoth(ctx, inLockOrder(a, x, b, y), func(ctx context.Context, pair [2]hostedVolume) (bool, error) {
		for _, offset := range []uint64{0, max(contentLength(x), edgeLength) - edgeLength} {
			var edges [2][]byte
			for i, side := range pair {
				var err error
				if edges[i], err = readEdge(ctx, side.host, side.volume, offset); err != nil {
					return false, err
				}
			}
			if !bytes.Equal(edges[0], edges[1]) {
				return false, nil
			}
		}
		return true, nil
	})
}

func isOneVolume(ctx context.Context, a *Host, x *xmlgen.Volume, b *Host, y *xmlgen.Volume) (bool, error) {
	if x.Key != y.Key {
		return false, nil
	}
	return a.SameAs(ctx, b)
}

// inLockOrder sorts two volumes, since reaching one that has no pool takes its directory's lock.
func inLockOrder(a *Host, x *xmlgen.Volume, b *Host, y *xmlgen.Volume) [2]hostedVolume {
	if a.String()+" "+path.Dir(x.Path) > b.String()+" "+path.Dir(y.Path) {
		return [2]hostedVolume{{b, y}, {a, x}}
	}
	return [2]hostedVolume{{a, x}, {b, y}}
}

// withBoth is withOriginal for a comparison of two volumes.
func withBoth(ctx context.Context, pair [2]hostedVolume, compare func(context.Context, [2]hostedVolume) (bool, error)) (same bool, err error) {
	first, second := pair[0], pair[1]
	err = withOriginal(ctx, first.host, first.volume, func(x *xmlgen.Volume) error {
		beside := *second.volume
		if first.host == second.host && path.Dir(x.Path) == path.Dir(beside.Path) && beside.Pool == "" {
			// The directory's lock is already held.
			beside.Pool = x.Pool
		}
		return withOriginal(ctx, second.host, &beside, func(y *xmlgen.Volume) error {
			return poll.Retry(attempts, session.IsDropped, func() (err error) {
				same, err = compare(ctx, [2]hostedVolume{{first.host, x}, {second.host, y}})
				return err
			})
		})
	})
	return same && err == nil, err
}

func readAndCompare(ctx context.Context, pair [2]hostedVolume) (bool, error) {
	x, y := pair[0], pair[1]
	var done atomic.Uint64
	defer report.LogProgress(ctx, func() string {
		return fmt.Sprintf("Comparing %s on %s with %s on %s: %d of %d MiB done", x.volume.Path, x.host, y.volume.Path, y.host, done.Load()>>20, contentLength(x.volume)>>20)
	})()
	left := newRangeReader(ctx, x.host, x.volume, 0)
	defer left.close()
	right := newRangeReader(ctx, y.host, y.volume, 0)
	defer right.close()
	return samePieces(left.next, right.next, &done)
}

// samePieces compares two contents however they are cut, up to their first difference. It counts the bytes that match.
func samePieces(left, right func() (piece, error), done *atomic.Uint64) (bool, error) {
	var rest [2]piece
	for {
		for i, next := range [2]func() (piece, error){left, right} {
			if rest[i].length() > 0 {
				continue
			}
			var err error
			if rest[i], err = next(); err != nil && !errors.Is(err, io.EOF) {
				return false, err
			}
		}
		length := min(rest[0].length(), rest[1].length())
		if length == 0 {
			return rest[0].length() == rest[1].length(), nil
		}
		x, y := rest[0].take(length), rest[1].take(length)
		if !bytes.Equal(x, y) && (!image.IsZero(x) || !image.IsZero(y)) {
			return false, nil
		}
		done.Add(length)
	}
}

// take cuts bytes off the piece's start. It returns none for a hole.
func (p *piece) take(length uint64) (data []byte) {
	if p.data == nil {
		p.hole -= length
		return nil
	}
	data, p.data = p.data[:length], p.data[length:]
	return data
}
