package session

import (
	"errors"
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

// IsDropped reports whether the link failed before the daemon answered.
func IsDropped(err error) bool {
	return errors.Is(err, libvirt.ErrInterrupted) || errors.Is(err, syscall.EINVAL)
}
