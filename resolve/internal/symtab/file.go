package symtab

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/proffs/proffs/resolve/internal/spill"
)

const (
	// maxRead is the largest table read from a file.
	maxRead = 256 << 20
	// maxInflated is the most that compressed data may expand to.
	maxInflated = 64 << 20
)

// ErrTooLarge is a table that may be sound, but is past a limit.
var ErrTooLarge = errors.New("over the limit")

// Open is elf.NewFile for untrusted files. It first refuses section names that
// would make that function take gigabytes: compressed, or many and long.
func Open(r io.ReaderAt) (f *elf.File, err error) {
	defer func() {
		if p := recover(); p != nil { // debug/elf says that it may panic on bad input
			f, err = nil, fmt.Errorf("corrupt ELF file: %v", p)
		}
	}()
	var head [64]byte
	if _, err := r.ReadAt(head[:], 0); err != nil {
		return nil, fmt.Errorf("reading the ELF header: %w", err)
	}
	if string(head[:4]) != elf.ELFMAG || elf.Data(head[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("not a little-endian ELF file")
	}
	w := wordOf(elf.Class(head[elf.EI_CLASS]))
	// e_shoff follows e_entry and e_phoff; e_shentsize, e_shnum and e_shstrndx end the header.
	offset, tail := w.read(head[24+2*w:]), head[34+3*w:]
	size, count, index := uint64(u16(tail)), uint64(u16(tail[2:])), uint64(u16(tail[4:]))
	if offset != 0 {
		var names [40]byte // sh_name, sh_type, then the words sh_flags, sh_addr, sh_offset, sh_size
		if _, err := r.ReadAt(names[:], int64(offset+index*size)); err != nil {
			return nil, fmt.Errorf("reading the section headers: %w", err)
		}
		compressed := elf.SectionFlag(w.read(names[8:]))&elf.SHF_COMPRESSED != 0
		if count == 0 || count*size > maxInflated || compressed || w.read(names[8+3*w:]) > maxInflated/count {
			return nil, errors.New("corrupt ELF file: implausible section headers")
		}
	}
	return elf.NewFile(r)
}

// BuildID returns the GNU build id in lower-case hex, or "" if there is none.
func BuildID(f *elf.File) string {
	for _, s := range f.Sections {
		if s.Type == elf.SHT_NOTE && s.ReaderAt != nil {
			if id := buildIDNote(s, s.Size, s.Addralign, f.ByteOrder); id != "" {
				return id
			}
		}
	}
	for _, p := range f.Progs {
		if p.Type == elf.PT_NOTE {
			if id := buildIDNote(p, p.Filesz, p.Align, f.ByteOrder); id != "" {
				return id
			}
		}
	}
	return ""
}

func buildIDNote(r io.ReaderAt, size, align uint64, order binary.ByteOrder) string {
	const maxNotes = 4096
	notes, err := readAt(r, 0, min(size, maxNotes))
	if err != nil {
		return ""
	}
	return BuildIDInNotes(notes, align, order)
}

// BuildIDInNotes is BuildID for the bytes of a note section.
func BuildIDInNotes(notes []byte, align uint64, order binary.ByteOrder) string {
	const header, maxID, ntGNUBuildID = 12, 64, 3
	if align != 8 {
		align = 4
	}
	pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	for len(notes) >= header {
		nameEnd := header + uint64(order.Uint32(notes))
		start := pad(nameEnd)
		end := start + uint64(order.Uint32(notes[4:]))
		if end > uint64(len(notes)) {
			break
		}
		if order.Uint32(notes[8:]) == ntGNUBuildID && string(notes[header:nameEnd]) == "GNU\x00" && end-start <= maxID {
			return hex.EncodeToString(notes[start:end])
		}
		notes = notes[min(pad(end), uint64(len(notes))):]
	}
	return ""
}

// word is the size of an address in a file: 4 or 8.
type word int

func wordOf(class elf.Class) word {
	if class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

func (w word) read(b []byte) uint64 {
	if w == 4 {
		return uint64(u32(b))
	}
	return u64(b)
}

func u16(b []byte) uint16 { return binary.LittleEndian.Uint16(b) }
func u32(b []byte) uint32 { return binary.LittleEndian.Uint32(b) }
func u64(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// addRel32 adds the signed 32-bit offset in b to base.
func addRel32(base uint64, b []byte) uint64 { return base + uint64(int32(u32(b))) }

// checkSize checks an untrusted size against the limit, and that its last byte exists.
func checkSize(r io.ReaderAt, offset, size uint64) error {
	if size == 0 {
		return nil
	}
	if _, err := readAt(r, offset+size-1, 1); err != nil {
		return err
	}
	if size > maxRead {
		return fmt.Errorf("%d bytes are %w of %d", size, ErrTooLarge, maxRead)
	}
	return nil
}

func readAt(r io.ReaderAt, offset, size uint64) ([]byte, error) {
	const small = 4096
	if size == 0 {
		return nil, nil
	}
	if size > small {
		if err := checkSize(r, offset, size); err != nil {
			return nil, err
		}
	}
	data := make([]byte, size)
	if n, err := r.ReadAt(data, int64(offset)); n < len(data) {
		return nil, fmt.Errorf("the file is truncated or unreadable: %w", err)
	}
	return data, nil
}

// openSection returns a section's bytes and their number. A compressed one is first inflated into an array of the set.
func openSection(set *spill.Set, s *elf.Section) (io.ReaderAt, uint64, error) {
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		data, err := copySection(set, s)
		return spill.Reader{Array: data}, uint64(data.Len()), err
	}
	return s, s.FileSize, sectionError(s, checkSize(s, 0, s.FileSize))
}

func copySection(set *spill.Set, s *elf.Section) (data *spill.Array[byte], err error) {
	if s.Flags&elf.SHF_COMPRESSED != 0 {
		data, err = inflate(set, s.Open())
	} else {
		data, err = copyAt(set, s, s.FileSize)
	}
	return data, sectionError(s, err)
}

func copyAt(set *spill.Set, r io.ReaderAt, size uint64) (*spill.Array[byte], error) {
	if err := checkSize(r, 0, size); err != nil {
		return nil, err
	}
	return spill.CopyAt(set, r, 0, size)
}

func sectionError(s *elf.Section, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("section %.40q: %w", s.Name, err)
}

func inflate(set *spill.Set, r io.Reader) (*spill.Array[byte], error) {
	data, err := spill.Copy(set, io.LimitReader(r, maxInflated+1), 0)
	if data.Len() > maxInflated {
		return nil, fmt.Errorf("expanded, it is %w of %d bytes", ErrTooLarge, maxInflated)
	}
	return data, err
}

// loadedFrom returns the file's bytes from vaddr to the end of their segment.
func loadedFrom(f *elf.File, vaddr uint64) (*io.SectionReader, error) {
	for _, p := range f.Progs {
		if skip := vaddr - p.Vaddr; p.Type == elf.PT_LOAD && skip < p.Filesz {
			return io.NewSectionReader(p, int64(skip), int64(p.Filesz-skip)), nil
		}
	}
	return nil, fmt.Errorf("address %#x is in no segment", vaddr)
}

func readLoaded(f *elf.File, vaddr, size uint64) ([]byte, error) {
	r, err := loadedFrom(f, vaddr)
	if err != nil {
		return nil, err
	}
	return readAt(r, 0, size)
}

func segment(f *elf.File, kind elf.ProgType) *elf.Prog {
	for _, p := range f.Progs {
		if p.Type == kind {
			return p
		}
	}
	return nil
}
