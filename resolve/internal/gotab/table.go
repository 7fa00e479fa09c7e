// Package gotab reads the line table (pclntab) of a 64-bit Go program, Go 1.18
// or later. The runtime needs that table for its own tracebacks, so it survives
// stripping. For an address it gives the function, the calls inlined there,
// their files and lines, and the size of the stack frame.
//
// Load finds the runtime's moduledata, which points at everything else, and
// copies the parts that Lookup needs. The layouts are those of the Go source:
// runtime/symtab.go, runtime/symtabinl.go and _func in runtime/runtime2.go.
//
// Files are untrusted: every offset is checked, and sizes and work are bounded.
package gotab

import (
	"bytes"
	"encoding/binary"
	"sort"
	"strings"
	"unsafe"
)

// A Frame is a position in the source. File is empty if it is not known.
type Frame struct {
	Function, File string
	Line           int32
}

// A Func describes the function that holds an address, as of that address.
type Func struct {
	Start, Size   uint64  // without the padding that follows
	Frames        []Frame // innermost inlined call first, the function itself last
	SPDelta       uint64  // how far the stack pointer has moved down since entry
	Top           bool    // it is the first on its stack, and has no caller
	SwitchesStack bool    // it writes the stack pointer or has popped its return address: SPDelta may not lead to its caller
}

// A Table is immutable, and holds nothing of the file that it came from.
type Table struct {
	layout    layout
	text      uint64 // what entries are relative to
	quantum   uint64 // the unit of address deltas
	functions []function
	end       uint32 // of the last function

	names       []byte // funcnametab
	unitFiles   []byte // cutab: for each compilation unit, offsets into files
	files       []byte // filetab
	values      []byte // pctab
	inlineTrees []byte // nil if they were not found
}

// A function is what is kept of the runtime's _func.
type function struct {
	entry, name, unit uint32
	// Offsets into values; 0 is none.
	spDeltas, files, lines, inlineIndexes uint32
	inlineTree                            uint32 // offset into inlineTrees
	flags                                 uint8
}

const (
	flagTopFrame = 1 << 0
	flagSPWrite  = 1 << 1

	noOffset = ^uint32(0)

	maxInlineDepth = 1024
	maxNameBytes   = 64 << 10
	maxTextBytes   = 1 << 20 // in the frames of one address
)

// Lookup describes the Go code at an ELF virtual address. It finds nothing in
// C code, in padding, or in a function whose entry is corrupt. For a return
// address, look up the address before it.
func (t *Table) Lookup(vaddr uint64) (Func, bool) {
	if vaddr < t.text || vaddr-t.text >= uint64(t.end) {
		return Func{}, false
	}
	offset := uint32(vaddr - t.text)
	i := sort.Search(len(t.functions), func(i int) bool { return t.functions[i].entry > offset }) - 1
	if i < 0 {
		return Func{}, false
	}
	fn, d := &t.functions[i], t.decoder()
	pc := uint64(offset - fn.entry)

	// The table of SP deltas covers exactly the function's instructions.
	spDelta, size := int32(-1), uint64(0)
	for end, value := range d.runs(fn.spDeltas) {
		if size <= pc && pc < end {
			spDelta = value
		}
		size = end
	}
	if pc >= size {
		return Func{}, false
	}
	frames, ok := t.frames(fn, pc, &d)
	if !ok {
		return Func{}, false
	}
	return Func{
		Start: t.text + uint64(fn.entry), Size: min(size, t.room(i)), Frames: frames,
		SPDelta:       uint64(max(spDelta, 0)),
		Top:           fn.flags&flagTopFrame != 0,
		SwitchesStack: fn.flags&flagSPWrite != 0 || spDelta < 0,
	}, true
}

// room is the distance from function i to the next.
func (t *Table) room(i int) uint64 {
	next := t.end
	if i+1 < len(t.functions) {
		next = t.functions[i+1].entry
	}
	return uint64(next - t.functions[i].entry)
}

// frames climbs the inline tree. Each inlined call names an instruction of the
// function whose position is the call's site.
func (t *Table) frames(fn *function, pc uint64, d *decoder) ([]Frame, bool) {
	var frames []Frame
	for text := 0; len(frames) < maxInlineDepth && text < maxTextBytes; {
		call, inlined := inlinedCall{name: fn.name}, false
		if index, ok := d.value(fn.inlineIndexes, pc); ok && index >= 0 {
			if t.inlineTrees == nil {
				// The position here is in a callee that cannot be named.
				name, ok := t.name(fn.name)
				return []Frame{{Function: name}}, ok
			}
			if call, inlined = t.layout.inlinedCall(t.inlineTrees, fn.inlineTree, index); !inlined {
				return nil, false
			}
		}
		name, ok := t.name(call.name)
		if !ok {
			return nil, false
		}
		frame := Frame{Function: name}
		if file, ok := t.file(fn, pc, d); ok {
			line, _ := d.value(fn.lines, pc)
			frame.File, frame.Line = file, max(line, 0)
		}
		frames = append(frames, frame)
		if !inlined {
			return frames, !d.exhausted()
		}
		pc, text = uint64(call.site), text+len(frame.Function)+len(frame.File)
	}
	return nil, false
}

// name spells a function as tracebacks do, with "[...]" for type arguments.
func (t *Table) name(offset uint32) (string, bool) {
	name, ok := stringAt(t.names, offset)
	if open, shut := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); 0 <= open && open < shut {
		name = name[:open] + "[...]" + name[shut+1:]
	}
	return name, ok && name != ""
}

func (t *Table) file(fn *function, pc uint64, d *decoder) (string, bool) {
	number, ok := d.value(fn.files, pc)
	if !ok || number < 0 {
		return "", false
	}
	offset, ok := uint32At(t.unitFiles, 4*(uint64(fn.unit)+uint64(number)))
	if !ok {
		return "", false
	}
	return stringAt(t.files, offset)
}

// Bytes returns the memory held.
func (t *Table) Bytes() int {
	return len(t.functions)*int(unsafe.Sizeof(function{})) +
		len(t.names) + len(t.unitFiles) + len(t.files) + len(t.values) + len(t.inlineTrees)
}

// stringAt copies, so that a name in use does not keep a dropped table alive.
func stringAt(table []byte, offset uint32) (string, bool) {
	if uint64(offset) >= uint64(len(table)) {
		return "", false
	}
	text, _, ok := bytes.Cut(table[offset:min(len(table), int(offset)+maxNameBytes)], []byte{0})
	if !ok {
		return "", false
	}
	return string(text), true
}

func uint32At(data []byte, offset uint64) (uint32, bool) {
	if offset+4 > uint64(len(data)) {
		return 0, false
	}
	return binary.LittleEndian.Uint32(data[offset:]), true
}
