package session

import "terraform-provider-libvirt/libvirt/internal/session/wire"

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
