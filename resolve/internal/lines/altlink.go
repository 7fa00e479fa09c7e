package lines

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"io"

	"github.com/proffs/proffs/resolve/internal/symtab"
)

// Link names the file into which dwz moved what several debug files have in common.
type Link struct {
	Path string // absolute, or relative to the directory of the debug file
	ID   string // lower-case hex: a build id, or the checksum of a DWARF 5 supplementary file
}

// AltLink returns the file that should be given as Options.Alt, if f needs one.
func AltLink(f *elf.File) (Link, bool) {
	if path, id, _ := bytes.Cut(smallSection(f, ".gnu_debugaltlink"), []byte{0}); len(id) > 0 {
		return Link{string(path), hex.EncodeToString(id)}, true
	}
	link, isSupplement := readDebugSup(f)
	return link, link.ID != "" && !isSupplement
}

// Matches reports whether alt is the file that l names. Any other file would give wrong names.
func (l Link) Matches(alt *elf.File) bool {
	own, isSupplement := readDebugSup(alt)
	return l.ID != "" && (symtab.BuildID(alt) == l.ID || isSupplement && own.ID == l.ID)
}

func readDebugSup(f *elf.File) (link Link, isSupplement bool) {
	data := smallSection(f, ".debug_sup") // a version of two bytes, a flag, a path and a counted checksum
	if len(data) < 3 {
		return Link{}, false
	}
	path, rest, _ := bytes.Cut(data[3:], []byte{0})
	size, n := binary.Uvarint(rest)
	if n <= 0 || size > uint64(len(rest)-n) {
		return Link{}, false
	}
	return Link{string(path), hex.EncodeToString(rest[n:][:size])}, data[2] != 0
}

// smallSection returns nil if the section is missing or unreadable.
func smallSection(f *elf.File, name string) []byte {
	s := f.Section(name)
	if s == nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(s.Open(), 8<<10))
	if err != nil {
		return nil
	}
	return data
}
