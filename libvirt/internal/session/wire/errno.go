package wire

import (
	"errors"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
)

// errnos maps a libvirt.Error to its errno, for which go-libvirt's type has no field.
// One table serves all hosts, since the message ends in the errno's description and so determines it.
var errnos concurrent.Map[libvirt.Error, int32]

// Errno returns the errno that came with the daemon's answer, or 0.
func Errno(err error) int32 {
	answer, _ := errors.AsType[libvirt.Error](err)
	errno, _ := errnos.Load(answer)
	return errno
}

// remoteError decodes the protocol's remote_error, and keeps its errno.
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
	if errno := int32(in.word()); errno > 0 && answer.Code == uint32(libvirt.ErrSystemError) {
		errnos.Store(answer, errno)
	}
	return answer
}
