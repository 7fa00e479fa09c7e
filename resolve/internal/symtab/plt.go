package symtab

import (
	"bufio"
	"cmp"
	"debug/elf"
	"io"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// A stub is a PLT entry. Linkers differ in how they lay these out, so each is
// decoded to find the GOT slot that it jumps through, and named after the
// relocation that fills that slot.
type stub struct {
	start uint64
	size  uint32
	// A lazy stub only calls the dynamic linker, and its slot is not an address
	// but an index into the PLT's relocations.
	lazy bool
	slot uint64
}

// An architecture is the processor-specific part of naming stubs and the vdso.
type architecture struct {
	// The relocation types that fill a GOT slot with a function's address.
	jumpSlot, globDat, irelative uint32
	// stubAlign is the alignment of stubs.
	stubAlign int
	// stub decodes the PLT entry at the start of code.
	stub func(code []byte, vaddr uint64) (stub, bool)
	// tailJump returns the target of the jump that ends code, if nothing before it branches.
	tailJump func(code []byte, vaddr uint64) (uint64, bool)
}

func architectureOf(f *elf.File) (architecture, bool) {
	switch {
	case f.Class == elf.ELFCLASS64 && f.Machine == elf.EM_X86_64:
		return x86(), true
	case f.Class == elf.ELFCLASS64 && f.Machine == elf.EM_AARCH64:
		return aarch64(), true
	}
	return architecture{}, false
}

// A region is a part of the file that is loaded at vaddr.
type region struct {
	r           io.ReaderAt
	vaddr, size uint64
}

// pltLayout says where a file's stubs and relocations are.
type pltLayout struct {
	code        []region
	jumpSlots   region // the table that lazy stubs index
	relocations []region
}

// maxRegions bounds the work for a file that repeats its headers.
const maxRegions = 8

func pltLayoutOf(f *elf.File) (pltLayout, error) {
	if len(f.Sections) == 0 {
		return pltLayoutOfSegments(f)
	}
	var k pltLayout
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_ALLOC == 0 || s.Flags&elf.SHF_COMPRESSED != 0 || s.Type == elf.SHT_NOBITS {
			continue
		}
		r := region{s, s.Addr, s.FileSize}
		switch s.Name {
		case ".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt":
			k.code = append(k.code, r)
		case ".rela.plt":
			k.jumpSlots = r
		case ".rela.dyn", ".rela.iplt":
			k.relocations = append(k.relocations, r)
		}
	}
	return k, nil
}

// pltLayoutOfSegments searches all the code of a file without section headers,
// but only for jumps through the PLT's own slots, which nothing else uses.
func pltLayoutOfSegments(f *elf.File) (pltLayout, error) {
	var k pltLayout
	tags, err := dynamicTags(f)
	if err != nil || tags[elf.DT_JMPREL] == 0 {
		return k, err
	}
	r, err := loadedFrom(f, tags[elf.DT_JMPREL])
	if err != nil {
		return k, err
	}
	k.jumpSlots = region{r, tags[elf.DT_JMPREL], tags[elf.DT_PLTRELSZ]}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 {
			k.code = append(k.code, region{p, p.Vaddr, min(p.Filesz, maxInflated)})
		}
	}
	return k, nil
}

// A slotUse is a stub that jumps through a slot, or the relocation that fills it.
type slotUse struct {
	stub
	isStub bool
	info   uint64 // these two are the relocation's
	addend int64
}

// addStubs adds the PLT entries that have a name. A library may have as many as it has functions, so stubs, relocations and
// symbols are joined by sorting.
func (l *loader) addStubs(named *spill.Sorter[entry], dynamic *elfSymbols) error {
	arch, ok := architectureOf(l.file)
	if !ok {
		return nil
	}
	uses, err := l.slotUses(arch)
	if err != nil {
		return err
	}
	bySymbol := spill.NewSorter(l.set, uses.Len()/2, func(a, b slotUse) int { return cmp.Compare(a.info, b.info) })
	var relocation slotUse
	for use := range uses.Sorted() {
		switch {
		case !use.isStub:
			relocation = use
		case relocation.info != 0 && relocation.lazy == use.lazy && relocation.slot == use.slot:
			use.info, use.addend = relocation.info, relocation.addend
			bySymbol.Add(use)
		}
	}
	for use := range bySymbol.Sorted() {
		var target entry
		if elf.R_TYPE64(use.info) == arch.irelative { // the addend is the resolver
			if e, i := l.functions.Last(uint64(use.addend)); i >= 0 && e.start == uint64(use.addend) {
				target = best(l.aliases(e, i)).entry
			}
		} else if i := int(elf.R_SYM64(use.info)); dynamic != nil && i < dynamic.readable {
			target.name = dynamic.symbol(i).name // whose table is the first
		}
		if target.flags |= inPLT; target.name != 0 {
			named.Add(target.lentTo(use.start, use.size))
		}
	}
	return nil
}

// slotUses sorts by slot, with its relocation before its stubs.
func (l *loader) slotUses(arch architecture) (*spill.Sorter[slotUse], error) {
	k, err := pltLayoutOf(l.file)
	if err != nil {
		return nil, err
	}
	uses := spill.NewSorter(l.set, 0, func(a, b slotUse) int {
		return cmp.Or(falseFirst(a.lazy, b.lazy), cmp.Compare(a.slot, b.slot), falseFirst(a.isStub, b.isStub))
	})
	anyLazy := false
	err = arch.eachStub(k.code[:min(len(k.code), maxRegions)], func(s stub) {
		anyLazy = anyLazy || s.lazy
		uses.Add(slotUse{stub: s, isStub: true})
	})
	for i, table := range append([]region{k.jumpSlots}, k.relocations[:min(len(k.relocations), maxRegions)]...) {
		if err != nil || uses.Len() == 0 {
			break
		}
		err = eachRelocation(table, func(index uint64, r elf.Rela64) {
			if kind := elf.R_TYPE64(r.Info); kind == arch.jumpSlot || kind == arch.globDat || kind == arch.irelative {
				uses.Add(slotUse{stub: stub{slot: r.Off}, info: r.Info, addend: r.Addend})
				if i == 0 && anyLazy {
					uses.Add(slotUse{stub: stub{lazy: true, slot: index}, info: r.Info, addend: r.Addend})
				}
			}
		})
	}
	return uses, err
}

func (arch architecture) eachStub(regions []region, visit func(stub)) error {
	const maxStubs, longest = 1 << 21, 64
	left := maxStubs
	for _, r := range regions {
		if err := checkSize(r.r, 0, r.size); err != nil {
			return err
		}
		code := bufio.NewReaderSize(io.NewSectionReader(r.r, 0, int64(r.size)), 16<<10)
		for at := uint64(0); at < r.size && left > 0; {
			ahead, err := code.Peek(int(min(longest, r.size-at)))
			if err != nil {
				return err
			}
			step := arch.stubAlign
			if s, ok := arch.stub(ahead, r.vaddr+at); ok {
				visit(s)
				step, left = int(s.size), left-1
			}
			_, _ = code.Discard(step) // it fails only at the end
			at += uint64(step)
		}
	}
	return nil
}

// eachRelocation streams a table, which in a large program has a million entries.
func eachRelocation(table region, visit func(index uint64, r elf.Rela64)) error {
	const size, batch = 24, 2048
	count := min(table.size, maxRead) / size
	buffer := make([]byte, min(count, batch)*size)
	for index := uint64(0); index < count; {
		b := buffer[:min(count-index, batch)*size]
		if n, err := table.r.ReadAt(b, int64(index*size)); n < len(b) {
			return err
		}
		for ; len(b) > 0; b, index = b[size:], index+1 {
			visit(index, elf.Rela64{Off: u64(b), Info: u64(b[8:]), Addend: int64(u64(b[16:]))})
		}
	}
	return nil
}
