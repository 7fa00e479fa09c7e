// Package libjvm finds the addresses of symbols in the libjvm.so that a process has loaded.
//
// Exported symbols come from the process's memory, so they are found even if the file has been replaced. The others
// come from the .symtab of the file, where it has one and is still the one that is mapped.
package libjvm

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/proffs/proffs/jit/internal/remote"
)

// Is reports whether a mapping's path is that of a HotSpot library.
func Is(path string) bool {
	return strings.HasSuffix(strings.TrimSuffix(path, " (deleted)"), "/libjvm.so")
}

// Symbols gives the addresses of symbols by name.
type Symbols map[string]uint64

// Library is a loaded libjvm.so.
type Library struct {
	pid        int
	memory     *remote.Memory
	start, end uint64 // the mapping of the start of the file
	path       string
	head       []byte // the first page, as it is in memory
}

// Find returns the library whose code is mapped at an address.
func Find(pid int, memory *remote.Memory, text uint64) (*Library, error) {
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	lib := &Library{pid: pid, memory: memory, head: make([]byte, 4096)}
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte("/libjvm.so")) || !Is(lines.Text()) {
			continue
		}
		line := lines.Text()
		var start, end, offset uint64
		var permissions string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &permissions, &offset); err != nil {
			return nil, fmt.Errorf("%s: %w", maps.Name(), err)
		}
		path := line[strings.IndexByte(line, '/'):]
		if offset == 0 {
			lib.start, lib.end, lib.path = start, end, path
		}
		if start <= text && text < end && path == lib.path {
			return lib, memory.Read(remote.Span{Address: lib.start, Into: lib.head})
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return nil, errors.New("libjvm.so is not mapped where it was")
}

// Exported returns the symbols of the dynamic table whose names have a prefix.
func (l *Library) Exported(prefix string) (Symbols, error) {
	const maxSymbols, maxNames = 8192, 512 << 10 // HotSpot exports about 500
	tags, err := l.dynamicTags()
	if err != nil {
		return nil, err
	}
	// glibc relocates these entries in place, and musl does not.
	address := func(tag elf.DynTag) uint64 {
		if tags[tag] < l.start {
			return l.start + tags[tag]
		}
		return tags[tag]
	}
	names := make([]byte, min(tags[elf.DT_STRSZ], maxNames))
	if err := l.memory.Read(remote.Span{Address: address(elf.DT_STRTAB), Into: names}); err != nil {
		return nil, err
	}
	// The table's length is recorded nowhere simple, so this reads on past its end, where the first match has won.
	table, err := l.memory.ReadSome(address(elf.DT_SYMTAB), make([]byte, maxSymbols*elf.Sym64Size))
	if err != nil {
		return nil, err
	}
	return l.relocate(scan(table, names, func(name []byte) bool { return bytes.HasPrefix(name, []byte(prefix)) })), nil
}

func (l *Library) dynamicTags() (map[elf.DynTag]uint64, error) {
	var header elf.Header64
	if _, err := binary.Decode(l.head, binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(l.head, []byte(elf.ELFMAG)) || elf.Machine(header.Machine) != elf.EM_X86_64 ||
		elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return nil, errors.New("libjvm.so is not an x86-64 library, and only those are supported")
	}
	segments := make([]elf.Prog64, min(header.Phnum, 64))
	raw := make([]byte, binary.Size(segments))
	if err := l.memory.Read(remote.Span{Address: l.start + header.Phoff, Into: raw}); err != nil {
		return nil, err
	}
	if _, err := binary.Decode(raw, binary.LittleEndian, segments); err != nil {
		return nil, err
	}
	for _, segment := range segments {
		if elf.ProgType(segment.Type) != elf.PT_DYNAMIC {
			continue
		}
		raw := make([]byte, min(segment.Memsz, 4096))
		if err := l.memory.Read(remote.Span{Address: l.start + segment.Vaddr, Into: raw}); err != nil {
			return nil, err
		}
		tags := map[elf.DynTag]uint64{}
		for ; len(raw) >= 16; raw = raw[16:] {
			tags[elf.DynTag(binary.LittleEndian.Uint64(raw))] = binary.LittleEndian.Uint64(raw[8:])
		}
		return tags, nil
	}
	return nil, errors.New("libjvm.so has no dynamic section")
}

// scan picks the defined data symbols of an ELF symbol table. debug/elf would allocate each of libjvm's 60,000.
func scan(table, names []byte, want func(name []byte) bool) Symbols {
	found := Symbols{}
	for ; len(table) >= elf.Sym64Size; table = table[elf.Sym64Size:] {
		at := binary.LittleEndian.Uint32(table)
		defined := elf.SectionIndex(binary.LittleEndian.Uint16(table[6:])) != elf.SHN_UNDEF
		if elf.ST_TYPE(table[4]) != elf.STT_OBJECT || !defined || uint64(at) >= uint64(len(names)) {
			continue
		}
		name := names[at:]
		name, _, _ = bytes.Cut(name[:min(len(name), 128)], []byte{0})
		if _, seen := found[string(name)]; !seen && want(name) {
			found[string(name)] = binary.LittleEndian.Uint64(table[8:])
		}
	}
	return found
}

func (l *Library) relocate(offsets Symbols) Symbols {
	addresses := make(Symbols, len(offsets))
	for name, offset := range offsets {
		addresses[name] = l.start + offset
	}
	return addresses
}
