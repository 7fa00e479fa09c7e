package elfsym

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/jit/internal/fslimit"
)

// Finder looks up a fixed set of variables in .symtab, reading each file once however many processes have it loaded. It
// is safe for concurrent use.
type Finder struct {
	Names []string

	mu    sync.Mutex // guards files
	files map[fileID]Symbols
}

type fileID struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

// Find returns those of the symbols that the library has.
func (f *Finder) Find(l *Library) (Symbols, error) {
	const maxFiles = 64
	// map_files reaches a file that has been replaced, but only for a privileged reader.
	file, id, err := l.open(fmt.Sprintf("/proc/%d/map_files/%x-%x", l.memory.PID(), l.start, l.end))
	if err != nil {
		file, id, err = l.open(fmt.Sprintf("/proc/%d/root%s", l.memory.PID(), l.path))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()

	f.mu.Lock()
	offsets, known := f.files[id]
	f.mu.Unlock()
	if !known {
		// mu is not held here, so that one process's slow filesystem cannot hold up the lookups for another.
		if offsets, err = readSymtab(file, l.name, f.Names); err != nil {
			return nil, err
		}
		f.mu.Lock()
		if f.files == nil || len(f.files) >= maxFiles {
			f.files = map[fileID]Symbols{}
		}
		f.files[id] = offsets
		f.mu.Unlock()
	}
	return l.relocate(offsets), nil
}

// open opens a path if it is a regular file that starts as the mapped library does. The first page holds the size of
// every segment and, where there is one, the build id.
func (l *Library) open(path string) (*os.File, fileID, error) {
	handle, err := foreign.Locate(path)
	if err != nil {
		return nil, fileID{}, fmt.Errorf("%s: %w", l.path, err)
	}
	defer unix.Close(handle)
	stat, err := fslimit.Stat(handle)
	if err != nil {
		return nil, fileID{}, fmt.Errorf("%s: %w", l.path, err)
	}
	file, err := fslimit.Open(handle, l.path)
	if err != nil {
		return nil, fileID{}, fmt.Errorf("%s: %w", l.path, err)
	}
	head := make([]byte, len(l.head))
	if _, err := file.ReadAt(head, 0); err != nil || !bytes.Equal(head, l.head) {
		file.Close()
		return nil, fileID{}, fmt.Errorf("%s is no longer the file that is mapped", l.path)
	}
	return file, fileID{stat.Dev, stat.Ino, stat.Size, stat.Ctim}, nil
}

// readSymtab reads the section headers itself, because debug/elf can be made to allocate gigabytes.
func readSymtab(file io.ReaderAt, fileName string, wanted []string) (Symbols, error) {
	const maxSections, maxSection = 1024, 32 << 20 // ten times HotSpot's
	decode := func(offset uint64, into any) error {
		return binary.Read(io.NewSectionReader(file, int64(offset), maxSection), binary.LittleEndian, into)
	}
	var header elf.Header64
	if err := decode(0, &header); err != nil {
		return nil, fmt.Errorf("%s: %w", fileName, err)
	}
	sections := make([]elf.Section64, min(header.Shnum, maxSections))
	if err := decode(header.Shoff, sections); err != nil {
		return nil, fmt.Errorf("%s: %w", fileName, err)
	}
	i := slices.IndexFunc(sections, func(s elf.Section64) bool { return elf.SectionType(s.Type) == elf.SHT_SYMTAB })
	if i < 0 || int(sections[i].Link) >= len(sections) {
		return nil, fmt.Errorf("%s is stripped", fileName)
	}
	var contents [2][]byte
	for part, section := range []elf.Section64{sections[i], sections[sections[i].Link]} {
		if section.Size > maxSection {
			return nil, fmt.Errorf("%s has a symbol table over %d MiB", fileName, maxSection>>20)
		}
		contents[part] = make([]byte, section.Size)
		if _, err := file.ReadAt(contents[part], int64(section.Off)); err != nil {
			return nil, fmt.Errorf("%s: %w", fileName, err)
		}
	}
	return scan(contents[0], contents[1], func(name []byte) bool {
		return slices.ContainsFunc(wanted, func(w string) bool { return w == string(name) })
	}), nil
}
