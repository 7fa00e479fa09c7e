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
	var count uint32
	var data uint64
	if t.has("CodeCache::_heap") {
		count, data = 1, t.static("CodeCache::_heap")
	} else {
		list := p.Word(t.static("CodeCache::_heaps"))
		count = uint32(p.Word(list + at(t.either("GrowableArrayBase::_len", "GenericGrowableArray::_len"))))
		data = p.Word(list + at("GrowableArray<int>::_data"))
	}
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

// Found is a Blob with the fields that are left out when two reads are compared.
type Found struct {
	Blob
	Name   string // of a blob that is not an nmethod
	Method uint64 // the Method of an nmethod; the sweeper clears it when the code dies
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
