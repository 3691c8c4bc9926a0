package image

import (
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"terraform-provider-libvirt/libvirt/internal/report"
)

// published is an image's bytes before unpacking: a local file, a cache entry or a download.
type published struct {
	io.Reader
	// length is -1 if unknown.
	length int64
	// file is set if the bytes are those of a regular file and need no hashing, so that its holes can be skipped.
	file *os.File
	// verify checks the checksum, once everything has been read.
	verify func() error
	// keep and close end a reading that succeeded, and any reading.
	keep, close func()
}

func (r *Resolved) openPublished(ctx context.Context) (p *published, err error) {
	if r.isRemote() {
		p, err = r.openRemote(ctx)
	} else {
		var file *os.File
		if file, err = os.Open(r.file); err == nil {
			p = fromFile(file)
		}
	}
	if err != nil {
		return nil, report.Errorf("source", "%w", err)
	}
	p.verify = func() error { return nil }
	if r.digest.isSet() {
		sum := r.digest.newHash()
		p.Reader, p.file = io.TeeReader(p.Reader, sum), nil
		p.verify = func() error {
			if actual := digest(hex.EncodeToString(sum.Sum(nil))); actual != r.digest {
				return report.Errorf("checksum", "%s does not match: it has %s, and %s was expected. "+
					"The checksum covers the file as published, before any unpacking", r, actual, r.digest)
			}
			return nil
		}
	}
	return p, nil
}

func fromFile(file *os.File) *published {
	p := &published{Reader: file, length: -1, keep: func() {}, close: func() { _ = file.Close() }}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		p.length, p.file = info.Size(), file
	}
	return p
}

func (r *Resolved) openRemote(ctx context.Context) (*published, error) {
	e, err := r.cache.entry(ctx, r.identity)
	if err != nil {
		return nil, err
	}
	cached, known := e.open()
	var body *download
	if cached == nil || !r.digest.isSet() {
		body, err = startDownload(ctx, r.location, known.Version, r.firstPause)
	}
	if cached != nil && (body == nil || errors.Is(err, errUnchanged)) {
		e.release()
		report.Progressf(ctx, "Reading %s from the cache", r)
		return fromFile(cached), nil
	}
	if cached != nil {
		_ = cached.Close()
	}
	if err != nil {
		e.release()
		return nil, err
	}
	if body.endUnsure && !r.digest.isSet() {
		report.Warnf(ctx, "The download cannot be checked", "The server of %s does not say where the file ends, "+
			"so a broken connection would look like its end. Set checksum.", r)
	}

	p := &published{Reader: body, length: body.version.Length, keep: func() {}, close: func() { _ = body.Close() }}
	if e == nil || !r.digest.isSet() && (!body.version.known() || body.endUnsure) {
		// Nothing could tell later whether a copy is still right.
		e.release()
		return p, nil
	}
	first := body.version
	f := e.fill(p.length)
	p.Reader = io.TeeReader(body, f)
	p.keep = func() { f.commit(ctx, entryInfo{Version: first, Length: body.offset, CRC: body.crc}) }
	p.close = func() {
		_ = body.Close()
		f.abandon()
		e.release()
	}
	return p, nil
}
