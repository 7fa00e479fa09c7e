package cfi

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/spill"
)

const maxSectionBytes = 128 << 20

// ErrTooLarge is wrapped by the error for a section that is not read because of its size.
var ErrTooLarge = fmt.Errorf("over the limit of %d MiB", maxSectionBytes>>20)

// A DamageError says why some of a file's unwind rules cannot be used.
type DamageError struct{ error }

func (e DamageError) Unwrap() error { return e.error }

// Load is LoadWithDebugFile for a file that has none, into memory.
func Load(a *arch.Arch, f *elf.File) (*Table, error) { return LoadWithDebugFile(nil, a, f, nil) }

// LoadWithDebugFile copies into a set f's .eh_frame, found by its section or through
// PT_GNU_EH_FRAME. For the code which that leaves out, it adds the .debug_frame
// of f or of its debug file, and then .sframe. It runs no frame program. A file
// with no rules is an error: a DamageError if it should have had some.
func LoadWithDebugFile(set *spill.Set, a *arch.Arch, f, debugFile *elf.File) (*Table, error) {
	if f.Machine != a.Machine || f.Class != a.Class || f.Data != elf.ELFDATA2LSB {
		return nil, fmt.Errorf("cannot unwind %v %v code", f.Class, f.Machine)
	}
	eh, ehErr := loadEHFrame(set, a, f)
	debug, debugErr := loadDebugFrame(set, a, f)
	if debug.data.Len() == 0 && debugErr == nil && debugFile != nil {
		if debug, debugErr = loadDebugFrame(set, a, debugFile); debugErr != nil {
			debugErr = fmt.Errorf("its debug file's %w", debugErr)
		}
	}
	simple, sframeErr := loadSFrame(set, a, f)
	t, err := newTable(simple, eh, debug)
	damage := cmp.Or(ehErr, debugErr, sframeErr)
	switch {
	case damage == nil:
	case err != nil:
		err = DamageError{damage}
	default:
		t.damage = DamageError{damage}
	}
	return t, err
}

func loadEHFrame(set *spill.Set, a *arch.Arch, f *elf.File) (section, error) {
	h, haveHeader := loadHeader(a, f)
	s := section{arch: a}
	var err error
	if named := f.Section(".eh_frame"); named != nil && named.Type != elf.SHT_NOBITS {
		s.vaddr = named.Addr
		s.data, err = readSection(set, named)
	} else if haveHeader {
		s.vaddr = h.ehFrame
		s.data, err = readToSegmentEnd(set, f, h.ehFrame)
	}
	if err != nil {
		return section{}, fmt.Errorf(".eh_frame: %w", err)
	}
	indexed := false
	if haveHeader && h.ehFrame == s.vaddr {
		s.index, indexed = h.index(set)
	}
	if !indexed {
		s.scan(set)
	}
	return s, nil
}

func loadHeader(a *arch.Arch, f *elf.File) (header, bool) {
	for _, p := range f.Progs {
		if p.Type == elf.PT_GNU_EH_FRAME {
			return readHeader(a, p)
		}
	}
	return header{}, false
}

func loadDebugFrame(set *spill.Set, a *arch.Arch, f *elf.File) (section, error) {
	named := f.Section(".debug_frame")
	// Go's records know neither the saved frame pointer nor switches of stack.
	// Its line table does better, and this way nothing is inflated.
	if named == nil || named.Type == elf.SHT_NOBITS || f.Section(".go.buildinfo") != nil {
		return section{}, nil
	}
	data, err := readSection(set, named)
	if err != nil {
		return section{}, fmt.Errorf(".debug_frame: %w", err)
	}
	s := section{arch: a, data: data, debug: true}
	if !s.scan(set) {
		return s, errors.New(".debug_frame: it has malformed records")
	}
	return s, nil
}

func readSection(set *spill.Set, s *elf.Section) (*spill.Array[byte], error) {
	switch {
	case s.Flags&elf.SHF_COMPRESSED == 0:
		return read(set, s, 0, s.Size)
	case s.Size > maxSectionBytes:
		return nil, ErrTooLarge
	}
	data, err := spill.Copy(set, io.LimitReader(s.Open(), int64(s.Size)), 0)
	if err == nil && uint64(data.Len()) < s.Size {
		return nil, io.ErrUnexpectedEOF
	}
	return data, err
}

// readToSegmentEnd stands in for a section whose size only its header knew.
func readToSegmentEnd(set *spill.Set, f *elf.File, vaddr uint64) (*spill.Array[byte], error) {
	for _, p := range f.Progs {
		if offset := vaddr - p.Vaddr; p.Type == elf.PT_LOAD && offset < p.Filesz {
			return read(set, p, offset, min(p.Filesz-offset, maxSectionBytes))
		}
	}
	return nil, fmt.Errorf("address %#x is in no segment", vaddr)
}

func read(set *spill.Set, from io.ReaderAt, offset, size uint64) (*spill.Array[byte], error) {
	if size > maxSectionBytes {
		return nil, ErrTooLarge
	}
	return spill.CopyAt(set, from, offset, size)
}
