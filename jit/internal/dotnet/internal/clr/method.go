package clr

import (
	"cmp"
	"errors"
	"math/bits"
	"strings"
)

var errNoMethod = errors.New("the runtime has no method for this code")

// Method says where a method's name is.
type Method struct {
	Name  string // of a method that is in no assembly, such as a DynamicMethod or a stub written in IL
	Image uint64 // otherwise the address of its assembly; 0 for one that the program is building
	Row   uint32 // in that one's table MethodDef
	// Loader counts the runtime's loader allocators up to the method's. It tells one load of a collectible assembly from
	// the next, which may have all the same addresses.
	Loader uint64
}

// Method reads a MethodDesc.
func (rt *Runtime) Method(address uint64) (Method, error) {
	const kindMask, dynamic, alignment, rowBits = 7, 7, 8, 24
	r := rt.reader()
	if r.Number(address+r.methodFlags, 2)&kindMask == dynamic {
		name := r.Text(r.Word(address + r.dynamicName))
		return Method{Name: cmp.Or(strings.ToValidUTF8(name, "\uFFFD"), "DynamicMethod")}, r.Err
	}
	// MethodDescs come in chunks, whose header has the upper bits of their rows.
	chunk := address - r.chunkSize - alignment*r.Number(address+r.methodChunkIndex, 1)
	row := r.Number(chunk+r.chunkTokens, 2)<<r.tokenBits | r.Number(address+r.methodToken, 2)&(1<<r.tokenBits-1)
	m := Method{Row: uint32(row & (1<<rowBits - 1))}
	table := r.Word(chunk + r.chunkTable)
	module := r.Word(table + r.tableModule)
	if r.Major == 8 {
		m.Image = r.imageIn8(table)
	} else {
		m.Image = r.Word(module + r.moduleBase)
		module = r.Word(r.Word(table+r.tableAuxiliary) + r.auxiliaryModule) // the one that has loaded it
	}
	m.Loader = r.Word(r.Word(module+r.moduleLoader) + r.loaderNumber)
	return m, r.Err
}

// imageIn8 is for .NET 8. There a MethodTable points to the module that loaded it, which for List<T> may be that of T. If
// so, the table that it shares its code with has the module that defines it in one of its optional slots.
func (r *reader) imageIn8(table uint64) uint64 {
	const (
		isCanonicalLink                              = 2
		flags2, virtualCount, firstSlots, fixedBytes = 8, 12, 48, 64
		hasModule, virtualsPerPointer                = 0x10, 8
		assembly, image, loadedLayout, base          = 272, 8, 120, 8
	)
	if link := r.Word(table + r.tableClass); link&3 == isCanonicalLink {
		table = link &^ 3
	}
	at := table + r.tableModule
	if flags := r.Number(table+flags2, 2); flags&hasModule != 0 {
		slot := uint64(bits.OnesCount64(flags & (hasModule - 1)))
		if at = table + firstSlots + 8*slot; at >= table+fixedBytes {
			at += 8 * ((r.Number(table+virtualCount, 2) + virtualsPerPointer - 1) / virtualsPerPointer)
		}
	}
	next := r.Word(at)
	for _, offset := range [...]uint64{assembly, image, loadedLayout, base} {
		if next != 0 {
			next = r.Word(next + offset)
		}
	}
	return next
}
