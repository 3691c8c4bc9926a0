package wire

import "encoding/binary"

// libvirt's framing: a length that counts itself, then program, version, procedure, type, serial and status.
const (
	frameHeaderSize = 28
	maxFrameSize    = 32<<20 + 4

	frameOfCall    = 0
	frameOfReply   = 1
	frameOfMessage = 2
	frameOfStream  = 3
	frameOfHole    = 6

	keepaliveProgram = 0x6b656570
	keepalivePing    = 1

	remoteProgram        = 0x20008086
	procedureConnectOpen = 1
	procedureAuthList    = 66
	procedureAuthPolkit  = 70
	procedureOpenConsole = 201
	procedureVolUpload   = 208
	procedureVolDownload = 209
	procedureScreenshot  = 211

	authSASL   = 1
	authPolkit = 2
)

type frameHeader []byte

func (f frameHeader) word(index int) uint32 { return binary.BigEndian.Uint32(f[4*index:]) }
func (f frameHeader) payloadSize() int      { return int(f.word(0)) - frameHeaderSize }
func (f frameHeader) program() uint32       { return f.word(1) }
func (f frameHeader) procedure() uint32     { return f.word(3) }
func (f frameHeader) kind() uint32          { return f.word(4) }
func (f frameHeader) serial() uint32        { return f.word(5) }
func (f frameHeader) status() uint32        { return f.word(6) }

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

func (x *xdrReader) hyper() uint64 { return uint64(x.word())<<32 | uint64(x.word()) }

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

type xdr []byte

func (x xdr) word(value uint32) xdr  { return binary.BigEndian.AppendUint32(x, value) }
func (x xdr) hyper(value uint64) xdr { return binary.BigEndian.AppendUint64(x, value) }

func (x xdr) text(value string) xdr {
	return append(append(x.word(uint32(len(value))), value...), make([]byte, -len(value)&3)...)
}
