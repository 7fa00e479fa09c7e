package clr

import (
	"cmp"
	"encoding/binary"
	"errors"
	"sort"
)

// ErrNotManaged means that the runtime has no record of the code at an address.
var ErrNotManaged = errors.New("the code is not the runtime's")

// Function is a method's main body or one of its funclets, which are its exception handlers.
type Function struct {
	Start, End uint64
	UnwindInfo uint64 // its address
}

// Code is what lies at an address. A stub has neither a function nor a method.
type Code struct {
	Function
	Method uint64 // the address of a MethodDesc
	Entry  uint64 // where the method's main body starts
	// Collectible means that it may be freed, and other code put in its place.
	Collectible bool

	header      uint64 // of what the JIT has compiled, its RealCodeHeader
	precompiled precompiled
}

// precompiled is where a method's main body is in a ReadyToRun image.
type precompiled struct {
	base, info uint64 // the image, and its ReadyToRunInfo
	index      uint32
}

// IsFunclet reports whether it is an exception handler.
func (c Code) IsFunclet() bool { return c.Start != c.Entry }

// CodeAt looks an address up as the runtime's ExecutionManager does.
func (rt *Runtime) CodeAt(pc uint64) (Code, error) {
	const collectible, stubs = 1, 4
	r := rt.reader()
	section := r.sectionAt(pc)
	if section == 0 {
		return Code{}, cmp.Or(r.Err, ErrNotManaged)
	}
	base, flags := r.Word(section+r.sectionBegin), r.Number(section+r.sectionFlags, 4)
	var c Code
	if module := r.Word(section + r.sectionModule); module != 0 {
		c = r.precompiledAt(pc, base, module)
	} else if flags&stubs == 0 {
		c = r.compiledAt(pc, base, r.Word(section+r.sectionHeap))
	}
	c.Collectible = flags&collectible != 0
	return c, r.Err
}

// sectionAt walks the RangeSectionMap: five levels of 256 pointers, and then a list. The pointers' low bit is a flag.
func (r *reader) sectionAt(pc uint64) uint64 {
	const maxFragments = 64
	next := r.rangeMap
	for shift := 49; shift >= 17 && next != 0; shift -= 8 {
		next = r.Word(next+8*(pc>>shift&0xff)) &^ 1
	}
	for i := 0; next != 0 && i < maxFragments; i, next = i+1, r.Word(next+r.fragmentNext)&^1 {
		if r.Word(next+r.fragmentBegin) <= pc && pc < r.Word(next+r.fragmentEnd) {
			return r.Word(next + r.fragmentSection)
		}
	}
	return 0
}

// functionTable is an array of RUNTIME_FUNCTION: a start, an end and the unwind information, all as offsets from a base.
type functionTable struct{ address, count, base uint64 }

func (r *reader) function(t functionTable, i int) Function {
	var raw [12]byte
	r.Fill(t.address+uint64(i*len(raw)), raw[:])
	at := func(offset int) uint64 { return t.base + uint64(binary.LittleEndian.Uint32(raw[offset:])) }
	return Function{at(0), at(4), at(8)}
}

// search returns the function that holds an address, and its index, or -1.
func (r *reader) search(t functionTable, pc uint64) (Function, int) {
	i := sort.Search(int(t.count), func(i int) bool { return r.function(t, i).Start > pc }) - 1
	if i >= 0 {
		if f := r.function(t, i); pc < f.End {
			return f, i
		}
	}
	return Function{}, -1
}

func (r *reader) compiledAt(pc, base, heap uint64) Code {
	const lastStubKind = 15 // where a method has the address of its header
	mapBase := r.Word(heap + r.heapBase)
	offset, ok := r.methodStart(r.Word(heap+r.heapMap), pc-mapBase)
	if !ok {
		r.Err = cmp.Or(r.Err, errNoMethod)
		return Code{}
	}
	header := r.Word(mapBase + offset - 8)
	if header <= lastStubKind {
		return Code{}
	}
	f, i := r.search(functionTable{header + r.headerFunctions, r.Number(header+r.headerFunctionCount, 4), base}, pc)
	if i < 0 {
		return Code{}
	}
	return Code{Function: f, Method: r.Word(header + r.headerMethod), Entry: mapBase + offset, header: header}
}

// The nibble map has a word for each 256 bytes of a heap. From its highest down, each nibble stands for 32 bytes, and
// is 0, or 1 more than the number of 4-byte units before a method starts there. Since .NET 10, a word whose code belongs
// to a method that starts earlier holds that start, and has a last nibble above 8.
const bytesPerWord, bytesPerNibble = 256, 32

func (r *reader) methodStart(nibbleMap, offset uint64) (uint64, bool) {
	const window, maxWindows = 256, 256 // of words, so up to 16 MiB of code
	words, end := make([]byte, 4*window), offset/bytesPerWord+1
	for i := 0; i < maxWindows && end > 0 && r.Err == nil; i++ {
		first := end - min(end, window)
		r.Fill(nibbleMap+4*first, words[:4*(end-first)])
		if start, ok := searchNibbles(words[:4*(end-first)], first, offset); ok {
			return start, true
		}
		end = first
	}
	return 0, false
}

// searchNibbles returns the last start that is at most offset, given the map from its word number first on.
func searchNibbles(words []byte, first, offset uint64) (uint64, bool) {
	for i := len(words)/4 - 1; i >= 0; i-- {
		word := uint64(binary.LittleEndian.Uint32(words[4*i:]))
		if word&15 > 8 {
			return word&^15 + 4*(word&15-9), true
		}
		for nibble := uint64(7); word != 0; nibble, word = nibble-1, word>>4 {
			if start := (first+uint64(i))*bytesPerWord + nibble*bytesPerNibble + 4*(word&15-1); word&15 != 0 && start <= offset {
				return start, true
			}
		}
	}
	return 0, false
}

func (r *reader) precompiledAt(pc, base, module uint64) Code {
	const maxFunclets = 256
	info := r.Word(module + r.moduleReadyToRun)
	table := functionTable{r.Word(info + r.functions), r.Number(info+r.functionCount, 4), base}
	f, index := r.search(table, pc)
	if index < 0 {
		return Code{}
	}
	// The cold parts of methods that are split come last, behind the code of others.
	if r.Number(info+r.coldCount, 4) > 0 && uint64(index) >= r.Number(r.Word(info+r.coldMap), 4) {
		r.Err = cmp.Or(r.Err, errNoMethod)
	}
	// A method's entry point is in this map before it first runs, and its funclets follow it in the table.
	info = r.Word(info + r.composite)
	bucketsAt := info + r.entryPoints + r.mapBuckets
	buckets := r.Word(bucketsAt)
	for i := index; i >= max(index-maxFunclets, 0) && r.Err == nil; i-- {
		entry := r.function(table, i).Start
		if method := r.lookUp(buckets, entry); method != 0 {
			if r.Word(bucketsAt) != buckets { // the map has grown, and a miss in freed buckets would give a neighbour's name
				break
			}
			return Code{Function: f, Method: method, Entry: entry, precompiled: precompiled{base, info, uint32(i)}}
		}
	}
	r.Err = cmp.Or(r.Err, errNoMethod)
	return Code{}
}

// lookUp finds a key in a PtrHashMap, which uses double hashing. A bucket has four keys and four values, and the first
// bucket holds only their number.
func (r *reader) lookUp(buckets, key uint64) uint64 {
	const slots, maxProbes, overflowed = 4, 64, 1 << 63
	var bucket [2 * 8 * slots]byte
	count := uint32(r.Word(buckets))
	if count < 2 {
		return 0
	}
	seed, step := uint32(key>>2), 1+(uint32(key>>5)+1)%(count-1)
	for range maxProbes {
		r.Fill(buckets+uint64(len(bucket))*uint64(1+seed%count), bucket[:])
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(bucket[8*i:]) }
		for i := range slots {
			if word(i) == key {
				return word(slots+i) << 1
			}
		}
		if seed += step; word(slots)&overflowed == 0 {
			break
		}
	}
	return 0
}
