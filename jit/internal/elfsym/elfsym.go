// Package elfsym finds the addresses of a runtime's variables and functions in a program or library that a process has loaded.
//
// Exported symbols come from .dynsym in the process's memory, so they are found even if the file has been replaced. The
// others come from the .symtab of the file, if it has one and is still the one that is mapped.
package elfsym

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// IsNamed reports whether a mapping's path, as /proc/PID/maps gives it, has that file name.
func IsNamed(path, name string) bool {
	dir, named := strings.CutSuffix(strings.TrimSuffix(path, " (deleted)"), name)
	return named && strings.HasSuffix(dir, "/")
}

// Symbols gives the addresses of symbols by name.
type Symbols map[string]uint64

// Library is an ELF file as one process has loaded it.
type Library struct {
	name       string // of the file, for errors
	memory     *remote.Memory
	start, end uint64 // the mapping of the start of the file
	bias       uint64 // from the file's addresses to the process's
	path       string
	head       []byte // the first page, as it is in memory
}

// Find returns the library with that file name whose code is mapped at the address text.
func Find(memory *remote.Memory, name string, text uint64) (*Library, error) {
	maps, err := os.Open(fmt.Sprintf("/proc/%d/maps", memory.PID()))
	if err != nil {
		return nil, err
	}
	defer maps.Close()
	lib := &Library{name: name, memory: memory, head: make([]byte, 4096)}
	lines := bufio.NewScanner(maps)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte(name)) || !IsNamed(lines.Text(), name) {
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
			lib.start, lib.end, lib.bias, lib.path = start, end, start, path
		}
		if start <= text && text < end && path == lib.path {
			err := memory.Read(remote.Span{Address: lib.start, Into: lib.head})
			if elf.Type(binary.LittleEndian.Uint16(lib.head[elf.EI_NIDENT:])) == elf.ET_EXEC {
				lib.bias = 0
			}
			return lib, err
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%s is not mapped where it was", name)
}

// Exported returns the variables in .dynsym whose names have a prefix.
func (l *Library) Exported(prefix string) (Symbols, error) {
	const maxSymbols, maxNames = 8192, 512 << 10 // HotSpot exports about 500
	tags, err := l.dynamicTags()
	if err != nil {
		return nil, err
	}
	names := make([]byte, min(tags[elf.DT_STRSZ], maxNames))
	if err := l.memory.Read(remote.Span{Address: l.absolute(tags[elf.DT_STRTAB]), Into: names}); err != nil {
		return nil, err
	}
	// PT_DYNAMIC does not give the length of .dynsym, so this reads past its end. The first match of a name wins, so
	// what follows the table cannot replace a true entry.
	table, err := l.memory.ReadSome(l.absolute(tags[elf.DT_SYMTAB]), make([]byte, maxSymbols*elf.Sym64Size))
	if err != nil {
		return nil, err
	}
	return l.relocate(scan(table, names, func(name []byte) bool { return bytes.HasPrefix(name, []byte(prefix)) })), nil
}

// absolute is for an address in PT_DYNAMIC. glibc rewrites those to absolute ones, and musl leaves them as they are.
func (l *Library) absolute(address uint64) uint64 {
	if address < l.start {
		return l.bias + address
	}
	return address
}

var machines = [...]elf.Machine{code.AMD64: elf.EM_X86_64, code.ARM64: elf.EM_AARCH64}

func (l *Library) dynamicTags() (map[elf.DynTag]uint64, error) {
	var header elf.Header64
	if _, err := binary.Decode(l.head, binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(l.head, []byte(elf.ELFMAG)) || elf.Machine(header.Machine) != machines[code.Host] ||
		elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 {
		return nil, fmt.Errorf("%s is not an %v library, and only those are supported", l.name, code.Host)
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
		if err := l.memory.Read(remote.Span{Address: l.bias + segment.Vaddr, Into: raw}); err != nil {
			return nil, err
		}
		tags := map[elf.DynTag]uint64{}
		for ; len(raw) >= 16; raw = raw[16:] {
			tags[elf.DynTag(binary.LittleEndian.Uint64(raw))] = binary.LittleEndian.Uint64(raw[8:])
		}
		return tags, nil
	}
	return nil, fmt.Errorf("%s has no dynamic section", l.name)
}

// scan picks the defined STT_OBJECT symbols of a table of Elf64_Sym. debug/elf would allocate for every symbol, and
// libjvm.so has 60,000.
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
		addresses[name] = l.bias + offset
	}
	return addresses
}
