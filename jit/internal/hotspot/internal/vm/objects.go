package vm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"unicode/utf16"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

var errNoObject = errors.New("no such object is at this address")

// objectLayout says how objects on the Java heap refer to one another and to their classes. The members that are
// addresses lead to variables that are set only once the heap has been made.
type objectLayout struct {
	narrowOops, narrowClasses, compactHeaders bool
	oopBase, oopShift, classBase, classShift  uint64

	// ZGC colours its references. The mask, which is reached through two pointers, tells those that may be outdated.
	zGlobals, zBadMask uint64
	zGenerational      bool
	forwarding         forwardingLayout
	inPause            uint64 // the offset of that flag in the CollectedHeap
	heap               uint64
}

func newObjectLayout(t *tables, flags map[string]bool) objectLayout {
	l := objectLayout{
		narrowOops: flags["UseCompressedOops"], compactHeaders: flags["UseCompactObjectHeaders"],
		heap:    t.static("Universe::_collectedHeap"),
		inPause: uint64(t.offset(t.either("CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"))),
	}
	narrow, optional := flags["UseCompressedClassPointers"]
	l.narrowClasses = narrow || !optional
	encoding := func(class, kind, part string) uint64 {
		return t.static(t.either(class+"::"+part, class+"::"+kind+"."+part, "Universe::"+kind+"."+part))
	}
	l.oopBase, l.oopShift = encoding("CompressedOops", "_narrow_oop", "_base"), encoding("CompressedOops", "_narrow_oop", "_shift")
	l.classBase = encoding("CompressedKlassPointers", "_narrow_klass", "_base")
	l.classShift = encoding("CompressedKlassPointers", "_narrow_klass", "_shift")
	if !flags["UseZGC"] {
		return l
	}
	generational, optional := flags["ZGenerational"]
	// Without generations, the weak mask leaves out the references that are up to date and only have yet to be marked.
	z, mask := "Z", "_ZAddressWeakBadMask"
	if optional && !generational {
		z, mask = "X", "_XAddressWeakBadMask"
	} else if l.zGenerational = t.has("ZGlobalsForVMStructs::_ZPointerLoadBadMask"); l.zGenerational {
		mask = "_ZPointerLoadBadMask"
	}
	globals := z + "GlobalsForVMStructs::"
	l.zGlobals, l.zBadMask = t.static(globals+"_instance_p"), uint64(t.offset(globals+mask))
	l.forwarding = newForwardingLayout(t, z, l.zGenerational)
	return l
}

// encodings is what those variables hold.
type encodings struct {
	oopBase, oopShift, classBase, classShift uint64
	badMask, inPause                         uint64 // addresses; badMask is 0 unless the collector is ZGC
}

func (v *VM) readEncodings() (encodings, error) {
	l, p := &v.objects, remote.NewPageCache(v.memory)
	// A shift is an int, which need not be aligned to a word.
	shift := func(at uint64) uint64 { return p.Word(at&^7) >> (at % 8 * 8) & 63 }
	e := encodings{
		oopBase: p.Word(l.oopBase), oopShift: shift(l.oopShift), classBase: p.Word(l.classBase), classShift: shift(l.classShift),
		inPause: p.Word(l.heap) + l.inPause,
	}
	if l.zGlobals != 0 {
		e.badMask = p.Word(p.Word(l.zGlobals) + l.zBadMask)
	}
	return e, p.Err()
}

// objectReader follows references on the Java heap, where objects move.
type objectReader struct {
	*VM
	remote.Reader
	encodings
	// outdated means that ZGC may have moved an object since a reference to it was last used.
	outdated bool
}

// root reads a reference that the JVM keeps outside the heap.
func (r *objectReader) root(address uint64) uint64 {
	oop := r.Number(address, 8)
	if r.badMask != 0 && oop&r.Number(r.badMask, 8) != 0 {
		r.outdated = true
	}
	if r.objects.zGenerational {
		return uncoloured(oop)
	}
	return oop
}

// uncoloured returns the address in a reference of generational ZGC, which on x86-64 starts after the one of bits 12 to 15
// that is set.
func uncoloured(oop uint64) uint64 {
	if code.Host == code.ARM64 {
		return oop >> 16
	}
	for bit := range 4 {
		if oop>>12&15 == 1<<bit {
			return oop >> (13 + bit)
		}
	}
	return 0
}

// reference reads a field of an object.
func (r *objectReader) reference(address uint64) uint64 {
	if !r.objects.narrowOops {
		return r.root(address)
	}
	if narrow := r.Number(address, 4); narrow != 0 {
		return r.oopBase + narrow<<r.oopShift
	}
	return 0
}

// classOf returns the Klass of an object, and where the header ends.
func (r *objectReader) classOf(object uint64) (class, headerBytes uint64) {
	const compactClassShift = 42
	switch {
	case r.objects.compactHeaders:
		return r.classBase + r.Number(object, 8)>>compactClassShift<<r.classShift, 8
	case r.objects.narrowClasses:
		return r.classBase + r.Number(object+8, 4)<<r.classShift, 12
	}
	return r.Number(object+8, 8), 16
}

type stringLayout struct {
	class, value uint64
	coder        uint64 // 0 before JDK 9, whose strings are all UTF-16
}

// text reads a java.lang.String, up to so many characters.
func (r *objectReader) text(object uint64, l stringLayout, limit uint64) string {
	if class, _ := r.classOf(object); class != l.class {
		r.Err = cmp.Or(r.Err, errNoObject)
	}
	array := r.reference(object + l.value)
	class, lengthAt := r.classOf(array)
	// A layout helper has 0xc0 for an array of primitives, the size of its header, its type, and the log of an element's size.
	helper := r.Number(class+r.classes.layoutHelper, 4)
	if helper>>24 != 0xc0 || helper&0xff > 1 {
		r.Err = cmp.Or(r.Err, errNoObject)
	}
	size, width := r.Number(array+lengthAt, 4)<<(helper&0xff), uint64(2)
	if l.coder != 0 && r.Number(object+l.coder, 1) == 0 {
		width = 1
	}
	if r.Err != nil {
		return ""
	}
	raw := make([]byte, min(size, limit*width)/width*width)
	r.Fill(array+helper>>16&0xff, raw)
	units := make([]uint16, uint64(len(raw))/width)
	for i := range units {
		if units[i] = uint16(raw[i]); width == 2 {
			units[i] = binary.LittleEndian.Uint16(raw[2*i:])
		}
	}
	return string(utf16.Decode(units))
}
