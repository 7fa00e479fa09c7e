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
	"cmp"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// A Frame is a position in the source. File is empty if it is not known.
type Frame struct {
	Function, File string // Function is as in tracebacks, with "[...]" for type arguments
	Line           int32
	// These two are as in Go's own profiles, which is what `go build -pgo` matches.
	SymbolName string // Function with its shapes, as in main.Max[go.shape.int]
	StartLine  int32  // of the func keyword; 0 before Go 1.20
}

// A Func describes the function that holds an address, and its frame at that address.
type Func struct {
	Start, Size   uint64  // without the padding that follows
	Frames        []Frame // innermost inlined call first, the function itself last
	SPDelta       uint64  // how far the stack pointer has moved down since entry
	FrameSize     uint64  // the first SPDelta that is not 0
	Top           bool    // it is the first on its stack, and has no caller
	SwitchesStack bool    // it may have set the stack pointer or popped its return address: SPDelta may not lead to its caller
	Frameless     bool    // with SwitchesStack: nor does the frame pointer
	// Morebuf is for runtime.newstack. If it is not 0, the word that far above the stack pointer is the return address of
	// the function that called morestack.
	Morebuf uint64
}

// A Table is immutable, and holds nothing of the file that it came from. A lookup blocks only if its arrays are on disk.
type Table struct {
	layout    layout
	text      uint64 // what entries are relative to
	quantum   uint64 // the unit of PC deltas (minLC)
	functions spill.Index[function]
	end       uint32 // of the last function

	funcnametab *spill.Array[byte] // function names
	cutab       *spill.Array[byte] // for each compilation unit, offsets into filetab
	filetab     *spill.Array[byte] // file names
	pctab       *spill.Array[byte] // PC-value tables: see pcvalueDecoder
	inlineTrees *spill.Array[byte] // nil if they were not found
	firstTree   uint32             // where they start in go:func.*

	switches map[uint32]stackSwitch // by entry
	morebuf  morebufCopy
}

// A function is what is kept of the runtime's _func.
type function struct {
	entry, name, cuOffset, startLine uint32
	// Offsets into pctab; 0 is none.
	pcsp, pcfile, pcln, inlineIndexes uint32
	inlineTree                        uint32 // offset into go:func.*
	flags                             uint8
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
	found, i := t.index(vaddr)
	if i < 0 {
		return Func{}, false
	}
	fn, d := &found, t.newDecoder()
	pc := vaddr - t.text - uint64(fn.entry)

	// The table of SP deltas covers exactly the function's instructions.
	spDelta, frameSize, size := int32(-1), int32(0), uint64(0)
	for end, value := range d.runs(fn.pcsp) {
		if size <= pc && pc < end {
			spDelta = value
		}
		frameSize, size = cmp.Or(frameSize, max(value, 0)), end
	}
	if pc >= size {
		return Func{}, false
	}
	frames, ok := t.frames(fn, pc, &d)
	if !ok {
		return Func{}, false
	}
	f := Func{
		Start: t.text + uint64(fn.entry), Size: min(size, t.maxSize(i)), Frames: frames,
		SPDelta: uint64(max(spDelta, 0)), FrameSize: uint64(frameSize),
		Top: fn.flags&flagTopFrame != 0,
	}
	switch {
	case spDelta < 0:
		f.SwitchesStack, f.Frameless = true, true
	case fn.flags&flagSPWrite != 0:
		f.SwitchesStack, f.Frameless = t.switched(fn, pc, spDelta)
	case fn.entry == t.morebuf.entry && pc < uint64(len(t.morebuf.valid)) && t.morebuf.valid[pc] && t.morebuf.offset < f.SPDelta:
		f.Morebuf = t.morebuf.offset
	}
	return f, true
}

// index returns the last function that starts at or before an address of the code, and its number, or -1.
func (t *Table) index(vaddr uint64) (function, int) {
	if vaddr < t.text || vaddr-t.text >= uint64(t.end) {
		return function{}, -1
	}
	return t.functions.Last(vaddr - t.text)
}

// all yields each function and its number.
func (t *Table) all() iter.Seq2[int, *function] {
	return func(yield func(int, *function) bool) {
		functions := t.functions.Window()
		for i := 0; i < t.functions.Len() && yield(i, &functions.From(i, 1)[0]); i++ {
		}
	}
}

// maxSize is the distance from function i to the next.
func (t *Table) maxSize(i int) uint64 {
	pair := t.functions.Slice(i, i+2)
	if len(pair) == 1 {
		return uint64(t.end - pair[0].entry)
	}
	return uint64(pair[1].entry - pair[0].entry)
}

// frames walks up the inline tree. Each inlined call has a parentPC: an
// instruction whose file and line are those of the call.
func (t *Table) frames(fn *function, pc uint64, d *pcvalueDecoder) ([]Frame, bool) {
	var frames []Frame
	for text := 0; len(frames) < maxInlineDepth && text < maxTextBytes; {
		call, inlined := inlinedCall{name: fn.name, startLine: fn.startLine}, false
		if index, ok := d.value(fn.inlineIndexes, pc); ok && index >= 0 {
			if t.inlineTrees == nil {
				// The position here is in a callee that cannot be named.
				frame, ok := t.frameOf(call)
				return []Frame{frame}, ok
			}
			if call, inlined = t.layout.inlinedCall(t.inlineTrees, fn.inlineTree-t.firstTree, index); !inlined {
				return nil, false
			}
		}
		frame, ok := t.frameOf(call)
		if !ok {
			return nil, false
		}
		if file, ok := t.file(fn, pc, d); ok {
			line, _ := d.value(fn.pcln, pc)
			frame.File, frame.Line = file, max(line, 0)
		}
		frames = append(frames, frame)
		if !inlined {
			return frames, !d.exhausted()
		}
		pc, text = uint64(call.parentPC), text+len(frame.SymbolName)+len(frame.File)
	}
	return nil, false
}

// frameOf returns a frame of the called function, with no position yet.
func (t *Table) frameOf(call inlinedCall) (Frame, bool) {
	name, ok := stringAt(t.funcnametab, call.name)
	frame := Frame{Function: name, SymbolName: name, StartLine: max(int32(call.startLine), 0)}
	if open, closing := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); 0 <= open && open < closing {
		frame.Function = name[:open] + "[...]" + name[closing+1:]
	}
	return frame, ok && name != ""
}

func (t *Table) file(fn *function, pc uint64, d *pcvalueDecoder) (string, bool) {
	number, ok := d.value(fn.pcfile, pc)
	if !ok || number < 0 {
		return "", false
	}
	units := t.cutab.Window()
	offset, ok := uint32At(&units, 4*(uint64(fn.cuOffset)+uint64(number)))
	if !ok {
		return "", false
	}
	return stringAt(t.filetab, offset)
}

// Bytes returns the memory held beside the arrays of a set.
func (t *Table) Bytes() int {
	total := t.functions.Bytes()
	for _, part := range []*spill.Array[byte]{t.funcnametab, t.cutab, t.filetab, t.pctab, t.inlineTrees} {
		total += part.OwnBytes()
	}
	return total
}

// stringAt copies, so that a name in use does not keep a dropped table alive.
func stringAt(table *spill.Array[byte], offset uint32) (string, bool) {
	window := table.Window()
	if text, ok := spill.CString(&window, int(offset), maxNameBytes); ok {
		return string(text), true
	}
	return "", false
}

func uint32At(data *spill.Window[byte], offset uint64) (uint32, bool) {
	if b := data.From(int(offset), 4); len(b) >= 4 {
		return binary.LittleEndian.Uint32(b), true
	}
	return 0, false
}
