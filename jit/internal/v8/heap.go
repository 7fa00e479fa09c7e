package v8

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

const (
	blockBytes, blocks = 512, 64
	maxMaps            = 256
	heapBytes          = blocks*blockBytes + 32*maxMaps
	// batchBytes bounds what is read for one batch of samples. What is left out is read for a later one.
	batchBytes = 64 << 20
	// callBytes is what a system call counts as.
	callBytes = 2048

	noType instanceType = 0xffff
	// firstReceiverType is about where JavaScript's own objects begin. The maps of the types under it never move.
	firstReceiverType instanceType = 512
)

// memory is a process's.
type memory interface {
	Read(...remote.Span) error
}

// heap reads V8's objects while the process runs, so anything that it returns may be stale.
type heap struct {
	*layout
	memory memory
	types  map[uint64]instanceType // by map
	batch  uint64
	began  code.Time // the batch, all of whose samples were taken before
	budget int
	thread int32 // of the sample in hand

	epoch  uint64
	blocks [blocks]struct {
		address, epoch uint64
		bytes          [blockBytes]byte
	}
}

// heapObject is one whose map has been read.
type heapObject struct {
	address uint64 // with no tag
	kind    instanceType
}

func (o heapObject) tagged() uint64 { return o.address + 1 }

func newHeap(m memory, l *layout) *heap {
	return &heap{layout: l, memory: m, types: map[uint64]instanceType{}, batch: 1, budget: batchBytes, epoch: 1}
}

func (h *heap) beginBatch() { h.batch, h.began, h.budget = h.batch+1, code.Now(), batchBytes }

// forget drops what has been read, so that one sample's reads are all of about one moment.
func (h *heap) forget() { h.epoch++ }

// place is an address in the isolate of one thread. A new worker gets the memory of one that has ended, and numbers its
// scripts and its code just as that did, so what is known of an address holds only for its thread.
type place struct{ thread, address uint64 }

func (h *heap) place(address uint64) place { return place{uint64(h.thread), address} }

// threadLives reports whether what has just been read can still be of the sampled thread's isolate.
func (h *heap) threadLives() bool {
	_, err := unix.Getpgid(int(h.thread))
	return !errors.Is(err, unix.ESRCH)
}

// spend reports whether the batch may still do as much work as reading so many bytes.
func (h *heap) spend(bytes int) bool {
	if bytes > h.budget {
		return false
	}
	h.budget -= bytes
	return true
}

func (h *heap) read(address uint64, into []byte) bool {
	return h.spend(max(len(into), callBytes)) && h.memory.Read(remote.Span{Address: address, Into: into}) == nil
}

// word reads the aligned word that holds an address, and shifts that byte to its low end.
func (h *heap) word(address uint64) (uint64, bool) {
	start := address &^ (blockBytes - 1)
	b := &h.blocks[start/blockBytes*0x9e3779b97f4a7c15>>32%blocks]
	if b.address != start || b.epoch != h.epoch {
		if b.epoch = 0; !h.read(start, b.bytes[:]) {
			return 0, false
		}
		b.address, b.epoch = start, h.epoch
	}
	return binary.LittleEndian.Uint64(b.bytes[address&^7-start:]) >> (address % 8 * 8), true
}

func (h *heap) uint32(o heapObject, at offset) (uint32, bool) {
	word, ok := h.word(o.address + uint64(at))
	return uint32(word), ok
}

func isObject(word uint64) bool { return word&7 == 1 && word >= 4096 && word>>48 == 0 }

func asSmi(word uint64) (int32, bool) { return int32(word >> 32), uint32(word) == 0 }

func (h *heap) smi(o heapObject, at uint64) (int32, bool) {
	word, read := h.word(o.address + at)
	value, ok := asSmi(word)
	return value, read && ok
}

// object follows a strong or a weak reference, and the address that the collector leaves in an object that it has moved.
func (h *heap) object(reference uint64) (heapObject, bool) {
	const weak = 2
	reference &^= weak
	for moves := 0; moves < 3 && isObject(reference); moves++ {
		first, ok := h.word(reference - 1)
		if !ok {
			break
		} else if isObject(first) {
			kind, ok := h.typeOfMap(first)
			return heapObject{reference - 1, kind}, ok
		}
		reference = first + 1
	}
	return heapObject{}, false
}

func (h *heap) typeOfMap(tagged uint64) (instanceType, bool) {
	if kind, known := h.types[tagged]; known {
		return kind, true
	}
	meta, ok := h.word(tagged - 1)
	if !ok || !isObject(meta) {
		return noType, false
	}
	if kind, ok := h.word(meta - 1 + mapInstanceType); !ok || instanceType(kind) != h.mapType {
		return noType, false
	}
	word, ok := h.word(tagged - 1 + mapInstanceType)
	if ok && instanceType(word) < firstReceiverType && instanceType(word) != h.mapType {
		if len(h.types) >= maxMaps {
			clear(h.types)
		}
		h.types[tagged] = instanceType(word)
	}
	return instanceType(word), ok
}

func (h *heap) field(o heapObject, at uint64) (heapObject, bool) {
	reference, ok := h.word(o.address + at)
	if !ok {
		return heapObject{}, false
	}
	return h.object(reference)
}

// typedField is field, for one that must be of a type.
func (h *heap) typedField(o heapObject, at offset, want instanceType) (heapObject, bool) {
	found, ok := h.field(o, uint64(at))
	return found, ok && found.kind == want
}

// element returns the offset of one in an array of references, if the array has it.
func (h *heap) element(array heapObject, index int) (uint64, bool) {
	length, ok := h.smi(array, arrayLength)
	return arrayData + 8*uint64(index), ok && 0 <= index && index < int(length)
}

func (h *heap) objectAt(array heapObject, index int) (heapObject, bool) {
	if at, ok := h.element(array, index); ok {
		return h.field(array, at)
	}
	return heapObject{}, false
}

func (h *heap) smiAt(array heapObject, index int) (int32, bool) {
	if at, ok := h.element(array, index); ok {
		return h.smi(array, at)
	}
	return 0, false
}

// maxTableBytes bounds each of a function's tables, and its code.
const maxTableBytes = 2 << 20

// bytes returns the contents of an array of bytes, whose header has a size.
func (h *heap) bytes(array heapObject, header offset) ([]byte, bool) {
	length, ok := h.smi(array, arrayLength)
	if !ok || length < 0 || length > maxTableBytes || int(length) > h.budget {
		return nil, false
	}
	contents := make([]byte, length)
	return contents, length == 0 || h.read(array.address+uint64(header), contents)
}

// bytesIn returns the contents of the array of bytes in a field.
func (h *heap) bytesIn(o heapObject, at uint64) ([]byte, bool) {
	if array, ok := h.field(o, at); ok && (array.kind == h.bytesType || array.kind == h.trustedBytesType) {
		return h.bytes(array, arrayData)
	}
	return nil, false
}
