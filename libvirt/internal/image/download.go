package image

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"terraform-provider-libvirt/libvirt/internal/poll"
	"terraform-provider-libvirt/libvirt/internal/report"
)

const (
	// failuresInARow ends a download. Getting further starts the count again.
	failuresInARow = 5
	// defaultFirstPause doubles with each failure.
	defaultFirstPause = 250 * time.Millisecond
	longestPause      = 30 * time.Second
	stallTime         = time.Minute
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var client = &http.Client{
	Transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout:   30 * time.Second,
		ResponseHeaderTimeout: stallTime,
		IdleConnTimeout:       stallTime,
		// Checksums and ranges are of the bytes as published.
		DisableCompression: true,
	},
	CheckRedirect: func(request *http.Request, via []*http.Request) error {
		// The referrer would carry a token in the query to the next server.
		request.Header.Del("Referer")
		if len(via) >= 10 {
			return permanentError{errors.New("it redirects more than 10 times")}
		}
		return nil
	},
}

// permanentError is a failure that another try would not mend.
type permanentError struct{ error }

var (
	errUnchanged = permanentError{errors.New("it has not changed")}
	errChanged   = permanentError{errors.New("the file changed on the server during the download; apply again")}
)

// A version tells one content of a URL from another.
type version struct {
	ETag, Modified string
	// Length is -1 if the server does not say.
	Length int64
}

func (v version) known() bool { return v.ETag != "" || v.Modified != "" }

// rangeCondition is the validator that makes a range safe to ask for, if there is one.
func (v version) rangeCondition() string {
	if strings.HasPrefix(v.ETag, "W/") {
		return ""
	}
	return cmp.Or(v.ETag, v.Modified)
}

// A download is the body of a URL, read to its end across broken connections.
type download struct {
	ctx        context.Context
	from       location
	version    version
	firstPause time.Duration
	// endUnsure is set when only the closing of the connection shows the end.
	endUnsure bool

	body     io.ReadCloser
	hangUp   context.CancelFunc
	offset   int64
	crc      uint32
	failures int
}

// startDownload returns errUnchanged if the server still has the cached version. It never sends HEAD, which many servers refuse.
func startDownload(ctx context.Context, from location, cached version, firstPause time.Duration) (*download, error) {
	d := &download{ctx: ctx, from: from, firstPause: firstPause}
	err := d.begin(cached)
	return d, d.retry(err, func() error { return d.begin(cached) })
}

func (d *download) begin(cached version) error {
	header := http.Header{}
	if cached.ETag != "" {
		header.Set("If-None-Match", cached.ETag)
	}
	response, err := d.get(header) //nolint:bodyclose // d.Close closes it.
	if err != nil {
		return err
	}
	// Dates are compared here, for equality: a server would call a file that was rolled back "not modified since".
	d.version = versionOf(response)
	d.endUnsure = response.ContentLength < 0 && len(response.TransferEncoding) == 0
	switch {
	case cached.known() && (response.StatusCode == http.StatusNotModified || d.version == cached):
		return errUnchanged
	case response.StatusCode != http.StatusOK:
		return refusal(response)
	}
	return nil
}

func versionOf(response *http.Response) version {
	return version{ETag: response.Header.Get("ETag"), Modified: response.Header.Get("Last-Modified"), Length: response.ContentLength}
}

func (d *download) get(header http.Header) (*http.Response, error) {
	_ = d.Close()
	bare := *d.from.url
	bare.User = nil
	ctx, hangUp := context.WithCancel(d.ctx)
	d.hangUp = hangUp
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, bare.String(), http.NoBody)
	if err != nil {
		return nil, permanentError{errors.New("the URL is malformed")}
	}
	request.Header = header
	header.Set("User-Agent", "terraform-provider-libvirt")
	header.Set("Accept-Encoding", "identity")
	if user := d.from.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	d.body = response.Body
	return response, nil
}

// withoutURL drops the URL that net/http puts in its errors, query and all.
func withoutURL(err error) error {
	if wrapped := new(url.Error); errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	lookup := new(net.DNSError)
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, &lookup) && lookup.IsNotFound {
		return permanentError{err}
	}
	if strings.Contains(err.Error(), "Location header") {
		return permanentError{errors.New("it redirects to a malformed URL")}
	}
	return err
}

// busyError is a refusal that may pass, with the wait that the server asked for.
type busyError struct {
	error
	wait time.Duration
}

func refusal(response *http.Response) error {
	err := fmt.Errorf("the server answered HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if code := response.StatusCode; code < 500 && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout {
		return permanentError{err}
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	return busyError{err, time.Duration(seconds) * time.Second}
}

// retry answers a failure by pausing and trying again, until that succeeds or is of no use.
func (d *download) retry(err error, again func() error) error {
	for ; err != nil; err = again() {
		_ = d.Close()
		if d.ctx.Err() != nil {
			return d.ctx.Err()
		}
		d.failures++
		if d.failures == failuresInARow || errors.As(err, new(permanentError)) {
			return fmt.Errorf("downloading %s: %w", d.from, err)
		}
		asked, _ := errors.AsType[busyError](err)
		pause := min(max(d.firstPause<<(d.failures-1), asked.wait), longestPause)
		report.Progressf(d.ctx, "Downloading %s: %v; trying again in %s", d.from, err, pause)
		if err := poll.Sleep(d.ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

func (d *download) Read(buffer []byte) (int, error) {
	for {
		n, err := d.readBody(buffer)
		if n > 0 {
			d.offset += int64(n)
			d.crc = crc32.Update(d.crc, castagnoli, buffer[:n])
			d.failures = 0
			return n, nil
		}
		if err == nil || errors.Is(err, io.EOF) && d.offset >= d.version.Length {
			return 0, err
		}
		if err := d.retry(d.cutShort(err), d.resume); err != nil {
			return 0, err
		}
	}
}

// cutShort does not wrap its cause, which callers would take for the end of the content.
func (d *download) cutShort(cause error) error {
	return fmt.Errorf("it was cut short after %d bytes (%s)", d.offset, cause.Error())
}

func (d *download) readBody(buffer []byte) (int, error) {
	defer time.AfterFunc(stallTime, d.hangUp).Stop()
	return d.body.Read(buffer)
}

// resume goes on where the last connection ended, and makes sure that it is still the same file.
func (d *download) resume() error {
	header := http.Header{}
	if condition := d.version.rangeCondition(); condition != "" {
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
		header.Set("If-Range", condition)
	}
	response, err := d.get(header) //nolint:bodyclose // d.Close closes it.
	if err != nil {
		return err
	}
	now := versionOf(response)
	switch response.StatusCode {
	case http.StatusPartialContent:
		var first, last int64
		if _, err := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &first, &last, &now.Length); err != nil || first != d.offset {
			return permanentError{errors.New("the server sent another range than was asked for")}
		}
		// Some servers ignore If-Range. The others may leave the date out of a range.
		if now.ETag != d.version.ETag || now.Modified != "" && now.Modified != d.version.Modified || d.version.Length >= 0 && now.Length != d.version.Length {
			return errChanged
		}
		d.version.Length = now.Length
		return nil
	case http.StatusOK:
		if now.Length != d.version.Length {
			return errChanged
		}
		return d.skipKnownBytes()
	}
	return refusal(response)
}

// skipKnownBytes reads past the start of a whole body, which must be what was read before.
func (d *download) skipKnownBytes() error {
	sum := crc32.New(castagnoli)
	if _, err := io.CopyN(sum, readerFunc(d.readBody), d.offset); err != nil {
		return d.cutShort(err)
	}
	if sum.Sum32() != d.crc {
		return errChanged
	}
	return nil
}

func (d *download) Close() error {
	if d.hangUp != nil {
		defer d.hangUp()
	}
	if d.body == nil {
		return nil
	}
	return d.body.Close()
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(buffer []byte) (int, error) { return read(buffer) }
