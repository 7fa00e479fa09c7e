package probesite

import (
	"debug/elf"
	"encoding/binary"
)

// Call is an instruction that calls an address. The kernel emulates it.
type Call struct{ Offset, Target uint64 }

// Calls returns the direct calls of a function in a native file, in their order. It does not decode x86's instructions, so
// only those that lead to a known function are certain to be calls.
func (f *File) Calls(function elf.Symbol) (calls []Call) {
	code, p := f.code(function.Value, min(function.Size, maxFunctionBytes)), f.segmentOf(function.Value)
	for i := range code {
		at := function.Value + uint64(i)
		var distance int64
		switch {
		case f.arch == &amd64 && i+5 <= len(code) && code[i] == 0xe8:
			distance = 5 + int64(int32(binary.LittleEndian.Uint32(code[i+1:])))
		case f.arch == &arm64 && at%4 == 0 && i+4 <= len(code) && code[i+3]>>2 == 0x25:
			distance = int64(int32(binary.LittleEndian.Uint32(code[i:])<<6) >> 4)
		default:
			continue
		}
		calls = append(calls, Call{at - p.Vaddr + p.Off, at + uint64(distance)})
	}
	return calls
}
