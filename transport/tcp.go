package transport

import (
	"context"
	"errors"
	"net"
	"time"
)

const maxConnectTime = 10 * time.Second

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
	if err == nil {
		return conn, nil
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return nil, Errorf(HopResolve, "%v", lookup)
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return nil, Errorf(HopConnect, "%s did not answer within %s", address, limit)
	}
	return nil, Errorf(HopConnect, "%s: %v", address, rootCause(err))
}
