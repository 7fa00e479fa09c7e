// Package embedded finds an ELF file inside another file, from which a loader has mapped it: an uncompressed member of
// a zip, or one at any page boundary of a tar, a self-extracting program or the like.
package embedded

import (
	"archive/zip"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	pageBytes = 4096 // the smallest; every larger page starts at a multiple of it
	// maxScan is how far before a mapping its ELF header is looked for, where no zip tells.
	maxScan       = 64 << 20
	maxCandidates = 16
	// maxZipBytes bounds the memory that archive/zip reserves for the entries that a file claims to have.
	maxZipBytes       = 4 << 30
	maxDirectoryBytes = 32 << 20
	maxNameBytes      = 1024
)

// ErrNone means that there is no ELF file there.
var ErrNone = errors.New("there is no ELF file there")

// ZipError is a zip whose directory cannot be read.
type ZipError struct{ cause error }

func (e *ZipError) Error() string { return fmt.Sprintf("it is a damaged zip (%v)", e.cause) }

// Member is where an ELF file lies in another file. The zero value is the whole file.
type Member struct {
	Suffix       string // follows the file's path in the image's name: !/lib/a.so in a zip, and else !0x5000
	Offset, Size int64
}

// Open parses the member.
func (m Member) Open(file io.ReaderAt) (*elf.File, error) {
	if m != (Member{}) {
		file = io.NewSectionReader(file, m.Offset, m.Size)
	}
	return symtab.Open(file)
}

// Maps reports whether a mapping that starts at an offset of an ELF file is of a segment with those flags.
func Maps(f *elf.File, offset uint64, flags elf.ProgFlag) bool {
	return slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool {
		return p.Flags&flags == flags && SegmentMaps(p.ProgHeader, offset, os.Getpagesize())
	})
}

// SegmentMaps reports whether a mapping from an offset can be of a segment. One starts at the segment's first page.
func SegmentMaps(p elf.ProgHeader, offset uint64, page int) bool {
	return p.Type == elf.PT_LOAD && p.Off&^uint64(page-1) <= offset && offset < p.Off+p.Filesz
}

// At returns the member that is mapped from an offset of a file.
func At(file io.ReaderAt, size, offset int64) (Member, error) {
	if offset < 0 || offset >= size {
		return Member{}, ErrNone
	}
	entries, err := readZip(file, size)
	if err != nil && hasMagic(file, 0, "PK\x03\x04") && !errors.Is(err, errTooLarge) {
		return Member{}, &ZipError{err}
	}
	for _, entry := range entries {
		if m, ok := stored(entry, size); ok && m.Offset <= offset && offset-m.Offset < m.Size && hasMagic(file, m.Offset, elf.ELFMAG) {
			return m, nil
		}
	}
	return scan(file, size, offset)
}

// scan looks back from a mapping for the ELF header whose segments cover it.
func scan(file io.ReaderAt, size, offset int64) (Member, error) {
	tries := 0
	for start := offset &^ (pageBytes - 1); start > 0 && offset-start <= maxScan && tries < maxCandidates; start -= pageBytes {
		if hasMagic(file, start, elf.ELFMAG) {
			tries++
			m := atOffset(start, size)
			if f, err := m.Open(file); err == nil && Maps(f, uint64(offset-start), 0) {
				return m, nil
			}
		}
	}
	return Member{}, ErrNone
}

// Named returns the members that have a Suffix. A zip may have several.
func Named(file io.ReaderAt, size int64, suffix string) (members []Member) {
	if digits, ok := strings.CutPrefix(suffix, "!0x"); ok {
		if start, err := strconv.ParseInt(digits, 16, 64); err == nil && 0 < start && start < size {
			return []Member{atOffset(start, size)}
		}
		return nil
	}
	entries, _ := readZip(file, size) // a damaged zip has none
	for _, entry := range entries {
		if "!/"+entry.Name == suffix && len(members) < maxCandidates {
			if m, ok := stored(entry, size); ok {
				members = append(members, m)
			}
		}
	}
	return members
}

func atOffset(start, size int64) Member {
	return Member{fmt.Sprintf("!%#x", start), start, size - start}
}

// stored returns an entry's place if it could be mapped.
func stored(entry *zip.File, size int64) (Member, bool) {
	const smallestELF = 64
	if entry.Method != zip.Store || entry.CompressedSize64 < smallestELF || len(entry.Name) > maxNameBytes {
		return Member{}, false
	}
	start, err := entry.DataOffset()
	if err != nil || start <= 0 || start > size || entry.CompressedSize64 > uint64(size-start) {
		return Member{}, false
	}
	return Member{"!/" + entry.Name, start, int64(entry.CompressedSize64)}, true
}

var errTooLarge = errors.New("the zip is too large to list")

func readZip(file io.ReaderAt, size int64) ([]*zip.File, error) {
	if size > maxZipBytes {
		return nil, errTooLarge
	}
	archive, err := zip.NewReader(&limitedReader{file, maxDirectoryBytes}, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path
		return nil, err
	}
	return archive.File, nil
}

// limitedReader fails once it has read a number of bytes in all.
type limitedReader struct {
	file io.ReaderAt
	left int
}

func (r *limitedReader) ReadAt(buffer []byte, offset int64) (int, error) {
	if r.left -= len(buffer); r.left < 0 {
		return 0, errTooLarge
	}
	return r.file.ReadAt(buffer, offset)
}

func hasMagic(file io.ReaderAt, offset int64, magic string) bool {
	var found [4]byte
	_, err := file.ReadAt(found[:], offset)
	return err == nil && string(found[:]) == magic
}
