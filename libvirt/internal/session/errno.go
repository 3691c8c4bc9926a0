package session

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/digitalocean/go-libvirt"
)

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

// errnos maps a libvirt.Error to its HostErrno, for which go-libvirt's type has no field.
// One table serves all hosts, since the message ends in the errno's description and so determines it.
var errnos sync.Map

// Errno returns the errno behind the daemon's answer, whatever its language, or 0 if it has none.
// Only a system call of the daemon's own has one: what QEMU, qemu-img or another program reports is just text.
func Errno(err error) HostErrno {
	answer, _ := errors.AsType[libvirt.Error](err)
	value, _ := errnos.Load(answer)
	errno, _ := value.(HostErrno)
	return errno
}

// remoteError decodes the protocol's remote_error, and notes its errno.
func remoteError(payload []byte) error {
	const uuidAndID = 16 + 4
	in := xdrReader{rest: payload}
	answer := libvirt.Error{Code: in.word()}
	in.word() // the part of libvirt that failed
	answer.Message = in.optionalText()
	if in.short {
		return errors.New("the daemon failed without saying why")
	}
	in.word() // level
	if hasDomain := in.word() != 0; hasDomain {
		in.text()
		in.take(uuidAndID)
	}
	for range 3 {
		in.optionalText()
	}
	// Other codes use the field for other things, such as a line number.
	if errno := HostErrno(in.word()); errno > 0 && Is(answer, libvirt.ErrSystemError) {
		errnos.Store(answer, errno)
	}
	return answer
}

// An xdrReader gives zero values once it has run short.
type xdrReader struct {
	rest  []byte
	short bool
}

func (x *xdrReader) take(length uint64) (taken []byte) {
	if x.short = x.short || length > uint64(len(x.rest)); !x.short {
		taken, x.rest = x.rest[:length], x.rest[length:]
	}
	return taken
}

func (x *xdrReader) word() uint32 {
	if taken := x.take(4); !x.short {
		return binary.BigEndian.Uint32(taken)
	}
	return 0
}

func (x *xdrReader) text() string {
	length := uint64(x.word())
	text := x.take(length)
	x.take(-length & 3)
	return string(text)
}

func (x *xdrReader) optionalText() string {
	if x.word() == 0 {
		return ""
	}
	return x.text()
}
