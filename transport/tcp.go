package transport

import (
	"context"
	"errors"
	"net"
	"time"
)

const maxConnectTime = 10 * time.Second

// tcpRoute reaches a daemon's plain TCP port.
type tcpRoute struct{ uri *uri }

func (r tcpRoute) dial(ctx context.Context) (net.Conn, error) {
	return connectTCP(ctx, r.uri.address("16509"), r.uri.connectTime())
}

// connectTime keeps the wait for an unreachable host short, unless the user has chosen a timeout.
func (u *uri) connectTime() time.Duration {
	if u.parameters["timeout"] != "" {
		return u.patience()
	}
	return maxConnectTime
}

func connectTCP(ctx context.Context, address string, limit time.Duration) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: limit}).DialContext(ctx, "tcp", address)
	var (
		lookup  *net.DNSError
		network net.Error
	)
	switch {
	case err == nil:
		return conn, nil
	case errors.As(err, &lookup):
		return nil, Errorf(HopResolve, "%v", lookup)
	case errors.As(err, &network) && network.Timeout():
		return nil, Errorf(HopConnect, "%s did not answer within %s", address, limit)
	}
	return nil, Errorf(HopConnect, "%s: %v", address, rootCause(err))
}
