package session

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session/wire"
)

// Is reports whether the daemon answered with one of the error codes.
func Is(err error, codes ...libvirt.ErrorNumber) bool {
	var answer libvirt.Error
	return errors.As(err, &answer) && slices.Contains(codes, libvirt.ErrorNumber(answer.Code))
}

// A Kind is a kind of object that a host may lack.
type Kind int

const (
	Domain Kind = iota
	Snapshot
	Pool
	Volume
	Network
	Filter
	NodeDevice
	Secret
)

// notFound gives the codes that say an object is missing. A snapshot is missing with its domain, and a volume with its pool.
var notFound = map[Kind][]libvirt.ErrorNumber{
	Domain:     {libvirt.ErrNoDomain},
	Snapshot:   {libvirt.ErrNoDomainSnapshot, libvirt.ErrNoDomain},
	Pool:       {libvirt.ErrNoStoragePool},
	Volume:     {libvirt.ErrNoStorageVol, libvirt.ErrNoStoragePool},
	Network:    {libvirt.ErrNoNetwork},
	Filter:     {libvirt.ErrNoNwfilter},
	NodeDevice: {libvirt.ErrNoNodeDevice},
	Secret:     {libvirt.ErrNoSecret},
}

// IsNotFound reports whether the daemon answered that an object of that kind does not exist.
// The kind matters: starting a guest that is there can fail for a network that is not.
func IsNotFound(err error, kind Kind) bool { return Is(err, notFound[kind]...) }

// IgnoreNotFound turns the answer that an object of that kind does not exist into success.
func IgnoreNotFound(err error, kind Kind) error {
	if IsNotFound(err, kind) {
		return nil
	}
	return err
}

// IsDropped reports whether the link failed before the daemon answered. It is false if the host cannot be dialled.
func IsDropped(err error) bool {
	var (
		drop *wire.DropError
		file *fs.PathError
	)
	// go-libvirt reports a connection that was already closed as EINVAL.
	return errors.As(err, &drop) || errors.Is(err, libvirt.ErrInterrupted) || errors.Is(err, syscall.EINVAL) && !errors.As(err, &file)
}

// IsRefusal reports whether the daemon itself refused the request. After any other error, the request may have taken effect.
func IsRefusal(err error) bool {
	return errors.As(err, new(libvirt.Error)) || errors.Is(err, libvirt.ErrUnsupported)
}

// IgnoreRefusal drops an error that is the daemon's refusal, and keeps one that is a failure to ask.
func IgnoreRefusal(err error) error {
	if IsRefusal(err) {
		return nil
	}
	return err
}

// A HostErrno is the errno of a system call that failed on the host.
// The numbers are Linux's, which package syscall's are not when the provider runs elsewhere.
type HostErrno int32

// The errnos that callers tell apart.
const (
	EPERM     HostErrno = 1
	ENOENT    HostErrno = 2
	EBADF     HostErrno = 9
	EACCES    HostErrno = 13
	EBUSY     HostErrno = 16
	EEXIST    HostErrno = 17
	ENODEV    HostErrno = 19
	ENOTDIR   HostErrno = 20
	EISDIR    HostErrno = 21
	EINVAL    HostErrno = 22
	EFBIG     HostErrno = 27
	ENOSPC    HostErrno = 28
	EROFS     HostErrno = 30
	ENOTEMPTY HostErrno = 39
	ELOOP     HostErrno = 40
	EDQUOT    HostErrno = 122
)

// Errno returns the errno behind the daemon's answer, whatever its language, or 0 if it has none.
// Only a system call of the daemon's own has one: what QEMU, qemu-img or another program reports is just text.
func Errno(err error) HostErrno { return HostErrno(wire.Errno(err)) }
