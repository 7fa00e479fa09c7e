package lines

import "iter"

// Kinds of entry in .debug_rnglists.
const (
	rangeEnd = iota
	rangeBaseIndex
	rangeIndexIndex
	rangeIndexLength
	rangeOffsets
	rangeBase
	rangeStartEnd
	rangeStartLength
)

// ranges yields the address ranges of an entry, except those of code that the linker discarded.
func (s *search) ranges(u *unit, e *entry) iter.Seq2[uint64, uint64] {
	return func(yield func(low, high uint64) bool) {
		kept := func(low, high uint64) bool { return low >= high || !s.isCode(low) || yield(low, high) }
		switch {
		case e.has(atRanges) && u.version >= 5:
			s.readRangeList(u, e.at[atRanges], kept)
		case e.has(atRanges):
			s.readRangeListV4(u, u.rangesBase+e.at[atRanges].number, kept)
		case e.has(atLowPC) && e.has(atHighPC):
			low, high := u.address(e.at[atLowPC]), u.address(e.at[atHighPC])
			if e.at[atHighPC].class == constant {
				high += low
			}
			kept(low, high)
		}
	}
}

func (u *unit) address(v value) uint64 {
	if v.class == addressIndex {
		return u.indexedAddress(v.number)
	}
	return v.number
}

func (u *unit) indexedAddress(index uint64) uint64 {
	u.file.addr.seek(u.addrBase + index*uint64(u.addressSize))
	return u.file.addr.uint(u.addressSize)
}

func (s *search) readRangeList(u *unit, list value, yield func(low, high uint64) bool) {
	r, offset := u.file.rnglists, u.rangesBase+list.number
	if list.class == rangeListIndex {
		r.seek(u.rnglistsBase + list.number*uint64(u.offsetSize))
		offset = u.rnglistsBase + r.uint(u.offsetSize)
	}
	r.seek(offset)
	base := u.address(u.lowPC)
	discarded := false // offsets from a discarded base could land in real code
	for {
		var low, high uint64
		switch kind := r.byte(); kind {
		case rangeEnd:
			return
		case rangeBaseIndex:
			base = u.indexedAddress(r.uleb())
			discarded = !s.isCode(base)
		case rangeBase:
			base = r.uint(u.addressSize)
			discarded = !s.isCode(base)
		case rangeOffsets:
			if low, high = base+r.uleb(), base+r.uleb(); discarded {
				continue
			}
		case rangeIndexIndex:
			low, high = u.indexedAddress(r.uleb()), u.indexedAddress(r.uleb())
		case rangeIndexLength:
			low = u.indexedAddress(r.uleb())
			high = low + r.uleb()
		case rangeStartEnd:
			low, high = r.uint(u.addressSize), r.uint(u.addressSize)
		case rangeStartLength:
			low = r.uint(u.addressSize)
			high = low + r.uleb()
		default:
			fail("the range list at %#x has an entry of the unknown kind %d", offset, kind)
		}
		if !yield(low, high) {
			return
		}
	}
}

// readRangeListV4 reads .debug_ranges, of DWARF 4 and before.
func (s *search) readRangeListV4(u *unit, offset uint64, yield func(low, high uint64) bool) {
	r := u.file.ranges
	r.seek(offset)
	base, discarded := u.address(u.lowPC), false
	setsBase := ^uint64(0) >> (64 - 8*u.addressSize)
	for {
		switch low, high := r.uint(u.addressSize), r.uint(u.addressSize); {
		case low == 0 && high == 0:
			return
		case low == setsBase:
			// LLVM sets a base of 0 before absolute addresses; linkers mark discarded code here with 1.
			base, discarded = high, high != 0 && !s.isCode(high)
		case !discarded && !yield(base+low, base+high):
			return
		}
	}
}
