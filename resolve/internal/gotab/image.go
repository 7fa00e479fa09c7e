package gotab

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/proffs/proffs/resolve/internal/spill"
)

const (
	wordSize     = 8
	maxPartBytes = 128 << 20
)

// An image reads an ELF file by virtual address.
type image struct {
	*elf.File
	set *spill.Set // for the parts that it copies
}

func (im image) read(vaddr, size uint64) ([]byte, error) {
	data, err := image{File: im.File}.copy(vaddr, size)
	return data.Slice(0, data.Len()), err
}

func (im image) copy(vaddr, size uint64) (*spill.Array[byte], error) {
	if size == 0 {
		return nil, nil
	}
	if size > maxPartBytes {
		return nil, fmt.Errorf("a part of %d bytes is over the limit of %d MiB", size, maxPartBytes>>20)
	}
	for _, p := range im.Progs {
		if offset := vaddr - p.Vaddr; p.Type == elf.PT_LOAD && offset < p.Filesz && p.Filesz-offset >= size {
			return spill.CopyAt(im.set, p, offset, size)
		}
	}
	return nil, fmt.Errorf("no segment holds the %d bytes at %#x", size, vaddr)
}

// readPointers reads a section as it would be if loaded at its own address.
// In position-independent code, a linker may leave a pointer zero and
// put the value only in its relocation.
func (im image) readPointers(s *elf.Section) ([]byte, error) {
	data, err := im.read(s.Addr, s.Size)
	if err != nil || im.Type != elf.ET_DYN {
		return data, err
	}
	var relative uint32
	switch im.Machine {
	case elf.EM_X86_64:
		relative = uint32(elf.R_X86_64_RELATIVE)
	case elf.EM_AARCH64:
		relative = uint32(elf.R_AARCH64_RELATIVE)
	default:
		return data, nil
	}
	var entry [3 * wordSize]byte // elf.Rela64
	r, budget := bufio.NewReaderSize(nil, 64<<10), uint64(maxPartBytes)
	for _, relocations := range im.Sections {
		if relocations.Type != elf.SHT_RELA || relocations.Flags&elf.SHF_ALLOC == 0 { //nolint:misspell // ELF's name
			continue
		}
		size := min(relocations.Size, budget)
		budget -= size
		r.Reset(relocations.Open())
		for range size / uint64(len(entry)) {
			if _, err := io.ReadFull(r, entry[:]); err != nil {
				return nil, fmt.Errorf("relocations: %w", err)
			}
			offset := word(entry[:], 0) - s.Addr
			if elf.R_TYPE64(word(entry[:], 1)) == relative && offset < uint64(len(data)) {
				copy(data[offset:], entry[2*wordSize:])
			}
		}
	}
	return data, nil
}

func word(data []byte, i int) uint64 { return binary.LittleEndian.Uint64(data[i*wordSize:]) }
