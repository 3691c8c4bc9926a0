package session

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/digitalocean/go-libvirt"
)

// Is reports whether the daemon answered with one of the error codes.
func Is(err error, codes ...libvirt.ErrorNumber) bool {
	var answer libvirt.Error
	return errors.As(err, &answer) && slices.Contains(codes, libvirt.ErrorNumber(answer.Code))
}

// IsNotFound reports whether the daemon answered that the object does not exist.
func IsNotFound(err error) bool {
	return Is(err, libvirt.ErrNoDomain, libvirt.ErrNoNetwork, libvirt.ErrNoStoragePool, libvirt.ErrNoStorageVol,
		libvirt.ErrNoNwfilter, libvirt.ErrNoDomainSnapshot, libvirt.ErrNoNodeDevice)
}

// IgnoreNotFound turns the answer that an object does not exist into success.
func IgnoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}

// A dropError is the loss of a connection.
type dropError struct{ cause error }

func (e *dropError) Error() string { return "the connection was lost: " + e.cause.Error() }

// IsDropped reports whether the link failed before the daemon answered. It is false if the host cannot be dialled.
func IsDropped(err error) bool {
	var (
		drop *dropError
		file *fs.PathError
	)
	// go-libvirt reports a connection that was already closed as EINVAL.
	return errors.As(err, &drop) || errors.Is(err, libvirt.ErrInterrupted) || errors.Is(err, syscall.EINVAL) && !errors.As(err, &file)
}

func isAnswer(err error) bool {
	return errors.As(err, new(libvirt.Error)) || errors.Is(err, libvirt.ErrUnsupported)
}
