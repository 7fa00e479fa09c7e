package vm

import (
	"encoding/binary"

	"github.com/proffs/proffs/jit/internal/remote"
)

// Forwarding is how to learn where ZGC has moved an object. It is struct forwarding in bpf/walker.bpf.c, which explains
// the members. The zero value knows of no move.
type Forwarding struct {
	Young, Old, OffsetMask            uint64
	Start, Alignment, Length, Entries uint32
}

// forwardingLayout covers ZHeap and ZForwarding. Its size is 0 if the tables lack them.
type forwardingLayout struct {
	Forwarding
	heap, size                  uint64 // of the ZHeap, within the CollectedHeap
	table, allocator, pageTable uint64 // in the ZHeap; with generations the first is not listed
	granules                    uint64 // in a ZForwardingTable
	offsetMask                  uint64 // in the globals
}

// newForwardingLayout takes the letter that this ZGC's types start with.
func newForwardingLayout(t *tables, z string, generational bool) forwardingLayout {
	const maxHeapBytes = 1 << 20
	complete := true
	at := func(name string) uint64 { // a ZHeap is larger than tables.offset allows
		d, ok := t.fields[z+name]
		complete = complete && ok && d.offset < maxHeapBytes
		return d.offset
	}
	l := forwardingLayout{
		heap: at("CollectedHeap::_heap"), size: t.sizes[z+"Heap"],
		granules:   at("ForwardingTable::_map") + at("GranuleMapForForwarding::_map"),
		offsetMask: at("GlobalsForVMStructs::_" + z + "AddressOffsetMask"),
		Forwarding: Forwarding{
			Start:     uint32(at("Forwarding::_virtual") + at("VirtualMemory::_start")),
			Alignment: uint32(at("Forwarding::_object_alignment_shift")),
			Length:    uint32(at("Forwarding::_entries") + at("AttachedArrayForForwarding::_length")),
			Entries:   uint32(t.sizes[z+"Forwarding"]),
		},
	}
	if generational {
		l.allocator, l.pageTable = at("Heap::_page_allocator"), at("Heap::_page_table")
	} else {
		l.table = at("Heap::_forwarding_table")
	}
	if !complete || l.size > maxHeapBytes {
		return forwardingLayout{}
	}
	return l
}

func (v *VM) readForwarding() (Forwarding, error) {
	l, r := &v.objects.forwarding, remote.Reader{Memory: v.memory}
	if l.size == 0 {
		return Forwarding{}, nil
	}
	f, heap := l.Forwarding, r.Word(v.objects.heap)+l.heap
	f.OffsetMask = r.Word(r.Word(r.Word(v.objects.zGlobals) + l.offsetMask))
	if !v.objects.zGenerational {
		f.Young = r.Word(heap + l.table + l.granules)
		return f, r.Err
	}
	// The ZHeap holds both generations. Each has its id, pointers to these two of its neighbours, and then its table.
	const young, old = 0, 1
	raw := make([]byte, l.size)
	r.Fill(heap, raw)
	word := func(at uint64) uint64 { return binary.LittleEndian.Uint64(raw[at:]) }
	for at := uint64(0); at+24+l.granules+8 <= l.size; at += 8 {
		if word(at+8) != heap+l.allocator || word(at+16) != heap+l.pageTable {
			continue
		}
		switch granules := word(at + 24 + l.granules); raw[at] {
		case young:
			f.Young = granules
		case old:
			f.Old = granules
		}
	}
	return f, r.Err
}
