package vm

import (
	"errors"

	"github.com/proffs/proffs/jit/internal/remote"
)

// ErrNoBlob means that an address of the code cache is in no blob now.
var ErrNoBlob = errors.New("no code is at this address")

// Range is a range of addresses.
type Range struct{ Start, End uint64 }

// Contains reports whether an address is in the range.
func (r Range) Contains(address uint64) bool { return r.Start <= address && address < r.End }

// Size is the length of the range. It is huge if the range is inverted.
func (r Range) Size() uint64 { return r.End - r.Start }

// Blob is the header of a CodeBlob. Two reads of one blob compare equal, and those of two compilations never do.
type Blob struct {
	Range
	Code          Range
	FrameBytes    uint64 // with the return address; 0 if the code has no frame of a fixed size
	FrameComplete uint64 // the address from which the frame is built; 0 if not recorded
	IsMethod      bool   // it is an nmethod: a compiled method or a native method's wrapper
	nameAt        uint64

	// The rest is for nmethods.
	IsWrapper                bool
	compileID                int32
	Level                    int       // 1 to 3 for C1, 4 for C2
	OSREntry                 uint64    // 0 unless it was compiled for on-stack replacement
	Trampolines              Range     // jumps from its calls to the interpreter; the exception handlers follow
	DeoptHandlers            [2]uint64 // the return addresses of deoptimized frames
	OriginalPCOffset         uint64    // where in such a frame the true one is
	pcDescs, scopes, methods Range
}

// heap is one CodeHeap.
type heap struct {
	Range
	segmentMap  uint64
	segmentBits uint64
}

func readHeaps(t *tables, p *remote.PageCache) []heap {
	const maxHeaps = 8
	at := func(name string) uint64 { return uint64(t.offset(name)) }
	list := p.Word(t.static("CodeCache::_heaps"))
	count, data := uint32(p.Word(list+at("GrowableArrayBase::_len"))), p.Word(list+at("GrowableArray<int>::_data"))
	heaps := make([]heap, min(count, maxHeaps))
	for i := range heaps {
		h := p.Word(data + 8*uint64(i))
		memory, low := h+at("CodeHeap::_memory"), at("VirtualSpace::_low")
		heaps[i] = heap{
			Range:       Range{p.Word(memory + low), p.Word(memory + at("VirtualSpace::_high_boundary"))},
			segmentMap:  p.Word(h + at("CodeHeap::_segmap") + low),
			segmentBits: p.Word(h+at("CodeHeap::_log2_segment_size")) & 31,
		}
	}
	return heaps
}

func (v *VM) heapOf(address uint64) *heap {
	for i := range v.heaps {
		if v.heaps[i].Contains(address) {
			return &v.heaps[i]
		}
	}
	return nil
}

// InCodeCache reports, without I/O, whether an address is in the space reserved for generated code.
func (v *VM) InCodeCache(address uint64) bool { return v.heapOf(address) != nil }

// blobLayout covers HeapBlock, CodeBlob and nmethod. JDK 25 has offsets where 17 and 21 have addresses, and keeps debug
// information outside the blob.
type blobLayout struct {
	blockSize, blobSize, nmethodSize int
	compact                          bool

	used                                                      field
	name, size, code, codeEnd, frameWords, frameComplete      field
	method, compileID, level, entryBCI, osrEntry              field
	deopt, deoptMH, originalPC, pcDescs, scopes               field
	stubs, handlers                                           field
	metadata, dependencies                                    field // 17 and 21
	immutable, immutableSize, mutable, mutableSize, relocSize field // 25
}

func newBlobLayout(t *tables, major int) blobLayout {
	l := blobLayout{blockSize: t.size("HeapBlock"), compact: major >= 25}
	blob := func(name string) field { return t.field(&l.blobSize, "CodeBlob::"+name) }
	nmethod := func(name string) field { return t.field(&l.nmethodSize, "nmethod::"+name) }
	l.used = t.field(&l.blockSize, "HeapBlock::Header::_used")
	l.name, l.size = blob("_name"), blob("_size")
	l.frameWords, l.frameComplete = blob("_frame_size"), blob("_frame_complete_offset")
	l.compileID, l.level = nmethod("_compile_id"), nmethod("_comp_level")
	l.entryBCI, l.osrEntry = nmethod("_entry_bci"), nmethod("_osr_entry_point")
	l.originalPC, l.pcDescs = nmethod("_orig_pc_offset"), nmethod("_scopes_pcs_offset")
	l.stubs, l.handlers = nmethod("_stub_offset"), nmethod("_exception_offset")
	if l.compact {
		l.code, l.codeEnd = blob("_code_offset"), blob("_data_offset")
		l.method, l.scopes = nmethod("_method"), nmethod("_scopes_data_offset")
		l.deopt, l.deoptMH = nmethod("_deopt_handler_offset"), nmethod("_deopt_mh_handler_offset")
		l.immutable, l.immutableSize = nmethod("_immutable_data"), nmethod("_immutable_data_size")
		l.mutable, l.mutableSize, l.relocSize = blob("_mutable_data"), blob("_mutable_data_size"), blob("_relocation_size")
	} else {
		compiled := func(name string) field { return t.field(&l.nmethodSize, "CompiledMethod::"+name) }
		l.code, l.codeEnd = blob("_code_begin"), blob("_code_end")
		l.method, l.scopes = compiled("_method"), compiled("_scopes_data_begin")
		l.deopt, l.deoptMH = compiled("_deopt_handler_begin"), compiled("_deopt_mh_handler_begin")
		l.metadata, l.dependencies = nmethod("_metadata_offset"), nmethod("_dependencies_offset")
	}
	l.nmethodSize = max(l.nmethodSize, l.blobSize)
	return l
}

// decode takes a HeapBlock and the header that follows it. b's Start, IsMethod and IsWrapper must be set already.
func (l *blobLayout) decode(b *Blob, raw []byte) bool {
	const maxBlob, maxFrameWords = 64 << 20, 1 << 17
	h := raw[l.blockSize:]
	b.End, b.nameAt = b.Start+l.size.in(h), l.name.in(h)
	var base uint64 // of the fields that are addresses before JDK 25
	if l.compact {
		base = b.Start
	}
	b.Code = Range{base + l.code.in(h), base + l.codeEnd.in(h)}
	if words := l.frameWords.signedIn(h); words > 0 && words < maxFrameWords {
		b.FrameBytes = 8 * uint64(words)
	}
	if offset := l.frameComplete.signedIn(h); offset > 0 {
		b.FrameComplete = b.Code.Start + uint64(offset)
	}
	if b.IsMethod {
		l.decodeMethod(b, h, base)
	}
	return l.used.in(raw) == 1 && b.Size() <= maxBlob && b.Contains(b.Code.Start) && b.Code.Start < b.Code.End && b.Code.End <= b.End
}

func (l *blobLayout) decodeMethod(b *Blob, h []byte, base uint64) {
	b.compileID, b.Level = int32(l.compileID.in(h)), int(l.level.signedIn(h))
	if l.entryBCI.signedIn(h) >= 0 {
		b.OSREntry = l.osrEntry.in(h)
	}
	b.DeoptHandlers = [2]uint64{base + l.deopt.in(h), base + l.deoptMH.in(h)}
	if handlers := l.handlers.signedIn(h); handlers > 0 && !b.IsWrapper {
		b.Trampolines = Range{b.Start + l.stubs.in(h), b.Start + uint64(handlers)}
	}
	b.OriginalPCOffset = l.originalPC.in(h)
	if l.compact {
		fixed, changing := l.immutable.in(h), l.mutable.in(h)
		b.pcDescs = Range{fixed + l.pcDescs.in(h), fixed + l.scopes.in(h)}
		b.scopes = Range{b.pcDescs.End, fixed + l.immutableSize.in(h)}
		b.methods = Range{changing + l.relocSize.in(h), changing + l.mutableSize.in(h)}
	} else {
		b.pcDescs = Range{b.Start + l.pcDescs.in(h), b.Start + l.dependencies.in(h)}
		b.scopes = Range{l.scopes.in(h), b.pcDescs.Start}
		b.methods = Range{b.Start + l.metadata.in(h), b.scopes.Start}
	}
}

// Found is a Blob with the fields that are left out when two reads are compared.
type Found struct {
	Blob
	Name   string // of a blob that is not an nmethod
	Method uint64 // the Method of an nmethod; JDK 17 clears it when the code dies
}

// BlobAt returns the blob whose code holds an address.
func (v *VM) BlobAt(pc uint64) (Found, error) {
	l := &v.blobs
	block, err := v.blockOf(pc)
	if err != nil {
		return Found{}, err
	}
	// A small stub may be the last thing in committed memory.
	raw, err := v.memory.ReadSome(block, v.buffer(l.blockSize+l.nmethodSize))
	if err != nil {
		return Found{}, err
	}
	if len(raw) < l.blockSize+l.blobSize {
		return Found{}, ErrNoBlob
	}
	found := Found{Blob: Blob{Range: Range{Start: block + uint64(l.blockSize)}}}
	nameAt := l.name.in(raw[l.blockSize:])
	if nameAt == 0 || nameAt != v.nmethodName[0] && nameAt != v.nmethodName[1] {
		if found.Name, err = v.memory.String(nameAt); err != nil {
			return Found{}, err
		}
		switch found.Name {
		case "nmethod":
			v.nmethodName[0] = nameAt
		case "native nmethod":
			v.nmethodName[1] = nameAt
		}
	}
	found.IsWrapper = nameAt == v.nmethodName[1]
	found.IsMethod = nameAt == v.nmethodName[0] || found.IsWrapper
	if len(raw) < l.headerSize(&found.Blob) || !l.decode(&found.Blob, raw) || !found.Code.Contains(pc) {
		return Found{}, ErrNoBlob
	}
	if found.IsMethod {
		found.Name, found.Method = "", l.method.in(raw[l.blockSize:])
	}
	return found, nil
}

// blockOf walks the CodeHeap's segment map, in which each byte says how far to step back towards the start of its
// HeapBlock.
func (v *VM) blockOf(pc uint64) (uint64, error) {
	const free, window, maxReads = 0xff, 512, 64
	h := v.heapOf(pc)
	if h == nil {
		return 0, ErrNoBlob
	}
	segment := (pc - h.Start) >> h.segmentBits
	for range maxReads {
		first := segment - min(segment, window-1)
		steps := v.buffer(int(segment - first + 1))
		if err := v.memory.Read(remote.Span{Address: h.segmentMap + first, Into: steps}); err != nil {
			return 0, err
		}
		for segment >= first {
			step := uint64(steps[segment-first])
			if step == 0 {
				return h.Start + segment<<h.segmentBits, nil
			}
			if step == free || step > segment {
				return 0, ErrNoBlob
			}
			segment -= step
		}
	}
	return 0, ErrNoBlob
}

func (l *blobLayout) headerSize(b *Blob) int {
	if b.IsMethod {
		return l.blockSize + l.nmethodSize
	}
	return l.blockSize + l.blobSize
}

// HeaderSize is the number of bytes that Header needs.
func (v *VM) HeaderSize() int { return v.blobs.blockSize + v.blobs.nmethodSize }

// Header returns the span to read in order to learn, from Unchanged, whether a blob is still there.
func (v *VM) Header(b *Blob, buffer []byte) remote.Span {
	return remote.Span{Address: b.Start - uint64(v.blobs.blockSize), Into: buffer[:v.blobs.headerSize(b)]}
}

// Unchanged reports whether a header just read is still that of the blob. Freeing a blob leaves its header as it was,
// but clears _used in its HeapBlock.
func (v *VM) Unchanged(b *Blob, header remote.Span) bool {
	now := Blob{Range: Range{Start: b.Start}, IsMethod: b.IsMethod, IsWrapper: b.IsWrapper}
	return v.blobs.decode(&now, header.Into) && now == *b
}
