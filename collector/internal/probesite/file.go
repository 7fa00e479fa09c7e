package probesite

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
)

const (
	maxTableBytes    = 256 << 20
	maxFunctionBytes = 1 << 20
)

// File is a program or a library.
type File struct {
	*elf.File
	Functions []elf.Symbol // that it defines; one in both of its tables is here twice

	arch    *architecture // nil for another machine's code
	dynamic []elf.Symbol
	slots   map[uint64]uint64 // by the address of a PLT slot, the function that it is for; nil until it is needed
}

// Open reads a file's symbols. The reader must last as long as the File.
func Open(r io.ReaderAt) (f *File, err error) {
	defer func() {
		if cause := recover(); cause != nil { // debug/elf is not hardened against hostile files
			f, err = nil, fmt.Errorf("%v", cause)
		}
	}()
	f = &File{}
	if f.File, err = elf.NewFile(r); err != nil {
		return nil, err
	}
	for _, s := range f.Sections {
		isTable := s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_DYNSYM || s.Type == elf.SHT_STRTAB
		if isTable && s.Size > maxTableBytes {
			return nil, fmt.Errorf("its symbol table is over %d MiB", maxTableBytes>>20)
		}
	}
	for _, read := range []func() ([]elf.Symbol, error){f.Symbols, f.DynamicSymbols} {
		if f.dynamic, err = read(); err != nil && !errors.Is(err, elf.ErrNoSymbols) {
			return nil, err
		}
		for _, s := range f.dynamic {
			if kind := elf.ST_TYPE(s.Info); s.Section != elf.SHN_UNDEF && (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC) {
				f.Functions = append(f.Functions, s)
			}
		}
	}
	if f.Class == elf.ELFCLASS64 {
		f.arch = map[elf.Machine]*architecture{elf.EM_X86_64: &amd64, elf.EM_AARCH64: &arm64}[f.Machine]
	}
	return f, nil
}

// IsNative reports whether its code is for the architecture that proffs runs on.
func (f *File) IsNative() bool {
	return f.arch != nil && f.arch == map[string]*architecture{"amd64": &amd64, "arm64": &arm64}[runtime.GOARCH]
}

// segmentOf finds the code at an address. With lld, a function's address and its offset in the file differ.
func (f *File) segmentOf(address uint64) *elf.Prog {
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && address >= p.Vaddr && address-p.Vaddr < p.Filesz {
			return p
		}
	}
	return nil
}

func (f *File) code(address, length uint64) []byte {
	p := f.segmentOf(address)
	if p == nil {
		return nil
	}
	code := make([]byte, length)
	n, _ := p.ReadAt(code, int64(address-p.Vaddr)) // what could not be read is not there to decode
	return code[:n]
}

// Entry returns the site that each call of a function passes once. It fails if the file lacks the function's code.
// Only a native file can meet any needs.
func (f *File) Entry(function elf.Symbol, needs Needs) (Site, bool) {
	p := f.segmentOf(function.Value)
	if p == nil {
		return Site{}, false
	}
	site := Site{Stepped: true}
	if f.arch != nil {
		site = f.arch.entry(f.code(function.Value, min(function.Size, maxFunctionBytes)), needs)
	}
	site.Offset += function.Value - p.Vaddr + p.Off
	return site, true
}

// Exits returns the return instructions that a call of a function in a native file may end at. complete is false if there
// may be more. A tail call into another file is not followed.
func (f *File) Exits(function elf.Symbol) (exits []Site, complete bool) {
	return f.exitsWithin(function.Value, 0, math.MaxUint64)
}

// OwnExits is Exits, but is not complete if a path leaves the function for other code of the file.
func (f *File) OwnExits(function elf.Symbol) (exits []Site, complete bool) {
	return f.exitsWithin(function.Value, function.Value, function.Value+function.Size)
}

func (f *File) exitsWithin(start, low, high uint64) (exits []Site, complete bool) {
	const longestInstruction = 15
	exits, complete = f.arch.exits(start, func(at uint64) []byte {
		if at < low || at >= high {
			return nil
		}
		return f.code(at, longestInstruction)
	}, f.linked)
	for i := range exits {
		p := f.segmentOf(exits[i].Offset)
		exits[i].Offset += p.Off - p.Vaddr
	}
	return exits, complete
}

func (f *File) linked(slot uint64) uint64 {
	const entryBytes = 24
	if f.slots != nil {
		return f.slots[slot]
	}
	f.slots = map[uint64]uint64{}
	for _, s := range f.Sections {
		if s.Type != elf.SHT_RELA || s.Size > maxTableBytes { //nolint:misspell // ELF's name
			continue
		}
		table, _ := s.Data() // without it, these slots seem to lead out of the file
		for ; len(table) >= entryBytes; table = table[entryBytes:] {
			// debug/elf leaves out the table's first symbol, which is null.
			if i := int(elf.R_SYM64(binary.LittleEndian.Uint64(table[8:]))) - 1; i >= 0 && i < len(f.dynamic) && f.dynamic[i].Section != elf.SHN_UNDEF {
				f.slots[binary.LittleEndian.Uint64(table)] = f.dynamic[i].Value
			}
		}
	}
	return f.slots[slot]
}
