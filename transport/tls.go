package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

type tlsRoute struct {
	uri   *uri
	local machine
}

func (r tlsRoute) dial(ctx context.Context) (net.Conn, error) {
	files := r.findPKI()
	config, err := r.config(files)
	if err != nil {
		return nil, err
	}
	address := r.uri.address("16514")
	plain, err := connectTCP(ctx, address, r.uri.connectTime())
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, r.uri.patience())
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = plain.Close() })
	conn := tls.Client(plain, config)
	verdict := make([]byte, 1)
	handshakeErr := conn.HandshakeContext(ctx)
	if err = handshakeErr; err == nil {
		// The daemon checks the client's certificate after the handshake, and sends 1 if it is content.
		_, err = io.ReadFull(conn, verdict)
	}
	inTime := keep()
	if inTime && verdict[0] == 1 {
		return abruptTLS{conn}, nil
	}
	_ = plain.Close()

	var refusal *Error
	switch {
	case errors.As(err, &refusal):
		return nil, refusal
	case !inTime:
		return nil, Errorf(HopConnect, "%s did not finish the TLS handshake within %s", address, r.uri.patience())
	case handshakeErr != nil:
		return nil, Errorf(HopConnect, "TLS handshake with %s: %v; is that the daemon's TLS port?", address, handshakeErr)
	}
	return nil, files.rejection(address)
}

func (r tlsRoute) config(files *pki) (*tls.Config, error) {
	if err := files.loadClient(); err != nil {
		return nil, err
	}
	config := &tls.Config{
		ServerName: r.uri.host,
		// VerifyConnection checks instead, because Go's own check refuses a host that is named only in the subject.
		InsecureSkipVerify:   true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &files.client, nil },
	}
	if r.uri.flag("no_verify") {
		return config, nil
	}
	config.VerifyConnection = func(state tls.ConnectionState) error { return files.verifyServer(r.uri.host, state.PeerCertificates) }
	return config, files.loadAuthorities()
}

// abruptTLS closes without the goodbye that would wait for a stalled peer.
type abruptTLS struct{ *tls.Conn }

func (c abruptTLS) Close() error { return c.NetConn().Close() }
