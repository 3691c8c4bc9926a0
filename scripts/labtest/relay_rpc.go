package labtest

import "encoding/binary"

// A moment is a point in a libvirt call at which a relay can cut.
type moment int

const (
	beforeCall moment = iota + 1
	beforeReply
)

const (
	rpcHeaderSize = 28
	remoteProgram = 0x20008086
	qemuProgram   = 0x20008087
	callPacket    = 0
	replyPacket   = 1
)

// QEMUProcedure is added to the number of a procedure of qemu_protocol.x, such as a guest agent command.
const QEMUProcedure = 1 << 16

// A packetScanner follows libvirt's framing in one direction of a connection, and gives up on any other protocol.
type packetScanner struct {
	header  []byte
	payload int
	foreign bool
}

func (s *packetScanner) scan(data []byte, found func(procedure uint32, when moment)) {
	for len(data) > 0 && !s.foreign {
		skipped := min(s.payload, len(data))
		s.payload -= skipped
		taken := min(rpcHeaderSize-len(s.header), len(data)-skipped)
		s.header = append(s.header, data[skipped:skipped+taken]...)
		data = data[skipped+taken:]
		if len(s.header) < rpcHeaderSize {
			return
		}

		word := func(index int) uint32 { return binary.BigEndian.Uint32(s.header[4*index:]) }
		length, program, procedure, kind := word(0), word(1), word(3), word(4)
		s.header, s.payload = s.header[:0], int(length)-rpcHeaderSize
		if program == qemuProgram {
			procedure += QEMUProcedure
		}
		switch {
		case s.payload < 0 || program != remoteProgram && program != qemuProgram:
			s.foreign = true
		case kind == callPacket:
			found(procedure, beforeCall)
		case kind == replyPacket:
			found(procedure, beforeReply)
		}
	}
}
