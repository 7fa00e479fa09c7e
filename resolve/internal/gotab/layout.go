package gotab

import (
	"encoding/binary"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// maxFuncBytes is more than a _func and its two arrays take.
const maxFuncBytes = 256

// A layout holds the sizes and offsets that differ between releases of Go.
type layout struct {
	funcBytes uint64 // of _func, which ends in funcID, flag, a pad and nfuncdata

	callBytes, callName, callParentPC uint64 // of inlinedCall: its size, nameOff and parentPc

	funcStartLine, callStartLine uint64 // of startLine in each; 0 before Go 1.20, which has none
}

func layoutOf(magic uint32) (layout, bool) {
	switch magic {
	case 0xfffffff0: // Go 1.18 and 1.19
		return layout{funcBytes: 40, callBytes: 20, callName: 12, callParentPC: 16}, true
	case 0xfffffff1: // from Go 1.20
		return layout{funcBytes: 44, callBytes: 16, callName: 4, callParentPC: 8, funcStartLine: 36, callStartLine: 12}, true
	}
	return layout{}, false
}

// function reads the _func at the start of data. Two arrays follow it: offsets
// of PC-value tables (pcdata), then offsets of other data (funcdata).
func (l layout) function(data []byte) (function, bool) {
	const inlineIndexTable, inlineTreeData = 2, 3
	if uint64(len(data)) < l.funcBytes {
		return function{}, false
	}
	field := func(offset uint64) uint32 { return binary.LittleEndian.Uint32(data[offset:]) }
	tables, others := uint64(field(28)), uint64(data[l.funcBytes-1])
	if uint64(len(data)) < l.funcBytes+4*(tables+others) {
		return function{}, false
	}
	fn := function{
		entry: field(0), name: field(4), pcsp: field(16), pcfile: field(20), pcln: field(24), cuOffset: field(32),
		flags: data[l.funcBytes-3],
	}
	if l.funcStartLine != 0 {
		fn.startLine = field(l.funcStartLine)
	}
	if tables > inlineIndexTable && others > inlineTreeData {
		if tree := field(l.funcBytes + 4*(tables+inlineTreeData)); tree != noOffset {
			fn.inlineTree, fn.inlineIndexes = tree, field(l.funcBytes+4*inlineIndexTable)
		}
	}
	return fn, true
}

type inlinedCall struct {
	startLine uint32
	name      uint32
	parentPC  uint32 // an instruction at the call's position, from the function's entry
}

func (l layout) inlinedCall(array *spill.Array[byte], tree uint32, index int32) (inlinedCall, bool) {
	at, window := uint64(tree)+uint64(index)*l.callBytes, array.Window()
	name, haveName := uint32At(&window, at+l.callName)
	parentPC, haveSite := uint32At(&window, at+l.callParentPC)
	call := inlinedCall{name: name, parentPC: parentPC}
	if l.callStartLine != 0 {
		call.startLine, _ = uint32At(&window, at+l.callStartLine)
	}
	return call, haveName && haveSite
}
