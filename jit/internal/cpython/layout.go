package cpython

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/proffs/proffs/jit/internal/remote"
)

const oldestMinor, newestMinor = 9, 14

// maxFrameOffset is MAX_FRAME_OFFSET of walker.bpf.c.
const maxFrameOffset = 127

// interpreter and config are those of walker.bpf.c.
type interpreter struct {
	Minor uint64
	Loop  uint64 // the address of _PyEval_EvalFrameDefault
	// The part of that function that the compiler has moved away starts at or before ColdLow, and has ColdEntry in it.
	ColdLow, ColdEntry uint64
}

type config struct {
	interpreter
	Interpreters, CodeType uint64
	layout
}

type layout struct {
	ObjectType, ObjectSize                                                         uint16
	InterpreterNext, InterpreterThreads                                            uint16
	ThreadNext, ThreadID, ThreadFrame                                              uint16
	CFrameFrame, CFramePrevious                                                    uint16
	FramePrevious, FrameCode, FrameInstruction, FrameOwner, FrameBytecodeCopy      uint16
	CodeFirstLine, CodeFile, CodeName, CodeLines, CodeBytecode, CodeBytecodeCopies uint16
	BytesData, StringState, StringKindShift, ASCIIBytes, CompactBytes              uint16
}

// fixedLayout is that of a version before 3.13, as its headers give it. It also returns the offset of the list of
// interpreters in _PyRuntime.
func fixedLayout(minor uint64) (l layout, interpreters uint64) {
	l = layout{
		ObjectType: 8, ObjectSize: 16, ThreadNext: 8,
		BytesData: 32, StringState: 32, StringKindShift: 2, ASCIIBytes: 48, CompactBytes: 72,
	}
	if minor <= 10 {
		l.InterpreterThreads, l.ThreadID, l.ThreadFrame = 8, 176, 24
		l.FramePrevious, l.FrameCode, l.FrameInstruction = 24, 32, 104
		l.CodeFirstLine, l.CodeFile, l.CodeName, l.CodeLines = 40, 104, 112, 120
		if minor == 10 {
			l.FrameInstruction = 96
		}
		return l, 32
	}
	l.ThreadFrame, l.FrameInstruction, l.CodeFile, l.CodeName, l.CodeLines = 56, 56, 112, 128, 136
	if minor == 11 {
		l.InterpreterThreads, l.ThreadID, l.CFrameFrame, l.CFramePrevious = 16, 152, 8, 16
		l.FramePrevious, l.FrameCode, l.FrameOwner = 48, 32, 68
		l.CodeFirstLine, l.CodeBytecode = 72, 184
		return l, 40
	}
	l.InterpreterThreads, l.ThreadID, l.CFramePrevious = 72, 136, 8
	l.FramePrevious, l.FrameOwner = 8, 70
	l.CodeFirstLine, l.CodeBytecode, l.ASCIIBytes, l.CompactBytes = 68, 192, 40, 56
	return l, 40
}

// debugSections is where each part of _Py_DebugOffsets starts, in words. Each starts with its structure's size.
type debugSections struct{ runtime, interpreter, thread, frame, code, object, bytes, unicode int }

var (
	sections313 = debugSections{runtime: 3, interpreter: 6, thread: 19, frame: 28, code: 34, object: 44, bytes: 64, unicode: 67}
	sections314 = debugSections{runtime: 3, interpreter: 6, thread: 22, frame: 31, code: 39, object: 50, bytes: 74, unicode: 77}
)

// publishedLayout reads the _Py_DebugOffsets with which _PyRuntime starts from 3.13 on.
func publishedLayout(memory *remote.Memory, pyRuntime, version uint64) (l layout, interpreters uint64, err error) {
	raw := make([]byte, 8*(sections314.unicode+4))
	if err := memory.Read(remote.Span{Address: pyRuntime, Into: raw}); err != nil {
		return layout{}, 0, err
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(raw[8*i:]) }
	if string(raw[:8]) != "xdebugpy" || word(1) != version {
		return layout{}, 0, errors.New("this python does not publish its layout as CPython does; it may be a patched build")
	}
	at, freeThreaded := sections313, word(2) != 0
	is314 := minorOf(version) == 14
	if is314 {
		at = sections314
	}
	offset := func(section, member int) uint16 {
		if value := word(section + member); value >= word(section) || value > 1<<15 {
			err = fmt.Errorf("this python publishes an offset of %d in a structure of %d bytes; it may be a patched build", value, word(section))
		}
		return uint16(word(section + member))
	}
	l = layout{
		ObjectType: offset(at.object, 1), ObjectSize: offset(at.bytes, 1),
		InterpreterNext: offset(at.interpreter, 2), InterpreterThreads: offset(at.interpreter, 3),
		ThreadNext: offset(at.thread, 2), ThreadFrame: offset(at.thread, 4), ThreadID: offset(at.thread, 5),
		FramePrevious: offset(at.frame, 1), FrameCode: offset(at.frame, 2), FrameInstruction: offset(at.frame, 3), FrameOwner: offset(at.frame, 5),
		CodeFile: offset(at.code, 1), CodeName: offset(at.code, 3), CodeLines: offset(at.code, 4),
		CodeFirstLine: offset(at.code, 5), CodeBytecode: offset(at.code, 9),
		BytesData: offset(at.bytes, 2), StringState: offset(at.unicode, 1), StringKindShift: 2, ASCIIBytes: offset(at.unicode, 3),
	}
	l.CompactBytes = l.ASCIIBytes + 16 // utf8_length and utf8
	if is314 && freeThreaded {
		l.FrameBytecodeCopy, l.CodeBytecodeCopies, l.StringKindShift = offset(at.frame, 7), offset(at.code, 10), 8
	}
	if last := max(l.FramePrevious, l.FrameCode, l.FrameInstruction, l.FrameOwner, l.FrameBytecodeCopy); last > maxFrameOffset {
		err = fmt.Errorf("this python publishes an offset of %d in its frames; it may be a patched build", last)
	}
	return l, uint64(offset(at.runtime, 2)), err
}

// minorOf takes a version as PY_VERSION_HEX has it.
func minorOf(version uint64) uint64 { return version >> 16 & 0xff }
