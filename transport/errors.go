package transport

import (
	"errors"
	"fmt"
	"slices"
)

// A Hop is a step on the way to a daemon.
type Hop string

// The hops, in the order in which they are taken.
const (
	HopConfiguration  Hop = "configuration"
	HopResolve        Hop = "resolve"
	HopConnect        Hop = "connect"
	HopCertificate    Hop = "certificate"
	HopHostKey        Hop = "host key"
	HopAuthentication Hop = "authentication"
	HopRemoteSocket   Hop = "remote socket"
	HopDaemon         Hop = "daemon"
)

// Error says which hop failed. It wraps nothing, so that a hop's timeout is never taken for the caller's.
type Error struct {
	Hop    Hop
	Detail string
}

func (e *Error) Error() string { return string(e.Hop) + ": " + e.Detail }

func Errorf(hop Hop, format string, args ...any) error {
	return &Error{Hop: hop, Detail: fmt.Sprintf(format, args...)}
}

// IsRefusal reports whether dialling failed for a reason that trying again cannot cure.
func IsRefusal(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.Contains([]Hop{HopConfiguration, HopCertificate, HopHostKey, HopAuthentication}, failure.Hop)
}
