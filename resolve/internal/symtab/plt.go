package symtab

import (
	"bufio"
	"cmp"
	"debug/elf"
	"io"
	"slices"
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

// stubsOfPLT returns the PLT entries that have a name.
func (l *loader) stubsOfPLT(dynamic *elfSymbols) ([]entry, error) {
	arch, ok := architectureOf(l.file)
	if !ok {
		return nil, nil
	}
	k, err := pltLayoutOf(l.file)
	if err != nil {
		return nil, err
	}
	stubs, err := arch.decodeStubs(k.code[:min(len(k.code), maxRegions)])
	if err != nil {
		return nil, err
	}
	type key struct {
		lazy bool
		slot uint64
	}
	unnamed := make(map[key]int, len(stubs))
	for i, s := range stubs {
		unnamed[key{s.lazy, s.slot}] = i
	}
	type filled struct {
		stub int
		elf.Rela64
	}
	var found []filled
	fill := func(k key, r elf.Rela64) {
		if i, ok := unnamed[k]; ok {
			found = append(found, filled{i, r})
			delete(unnamed, k)
		}
	}
	tables := append([]region{k.jumpSlots}, k.relocations[:min(len(k.relocations), maxRegions)]...)
	for i, table := range tables {
		if len(unnamed) == 0 {
			break
		}
		err := eachRelocation(table, func(index uint64, r elf.Rela64) {
			if kind := elf.R_TYPE64(r.Info); kind == arch.jumpSlot || kind == arch.globDat || kind == arch.irelative {
				if fill(key{false, r.Off}, r); i == 0 {
					fill(key{true, index}, r)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b filled) int { return cmp.Compare(a.Info, b.Info) }) // so the symbols are read in order
	named := make([]entry, 0, len(found))
	for _, f := range found {
		var target entry
		if elf.R_TYPE64(f.Info) == arch.irelative { // the addend is the resolver
			if e, i := l.functions.Last(uint64(f.Addend)); i >= 0 && e.start == uint64(f.Addend) {
				target = best(l.aliases(e, i)).entry
			}
		} else if i := int(elf.R_SYM64(f.Info)); dynamic != nil && i < dynamic.readable {
			target.name = dynamic.symbol(i).name // whose table is the first
		}
		if target.flags |= inPLT; target.name != 0 {
			named = append(named, target.lentTo(stubs[f.stub].start, stubs[f.stub].size))
		}
	}
	return named, nil
}

func (arch architecture) decodeStubs(regions []region) ([]stub, error) {
	const maxStubs, longest = 1 << 19, 64
	var stubs []stub
	for _, r := range regions {
		if err := checkSize(r.r, 0, r.size); err != nil {
			return nil, err
		}
		code := bufio.NewReaderSize(io.NewSectionReader(r.r, 0, int64(r.size)), 16<<10)
		for at := uint64(0); at < r.size && len(stubs) < maxStubs; {
			ahead, err := code.Peek(int(min(longest, r.size-at)))
			if err != nil {
				return nil, err
			}
			step := arch.stubAlign
			if s, ok := arch.stub(ahead, r.vaddr+at); ok {
				stubs, step = append(stubs, s), int(s.size)
			}
			_, _ = code.Discard(step) // it fails only at the end
			at += uint64(step)
		}
	}
	return stubs, nil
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
