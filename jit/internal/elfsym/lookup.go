package elfsym

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// Symbol is a function or a variable. The zero value is one that is not there.
type Symbol struct{ Address, Size uint64 }

// Exports looks up single symbols in a file's .dynsym, through its hash table, as the dynamic linker does.
type Exports struct {
	memory         *remote.Memory
	bias           uint64
	symbols, names uint64
	gnu            bool // the table is DT_GNU_HASH, and not DT_HASH

	buckets, chains          uint64
	bucketCount, firstHashed uint32
	err                      error
}

// ExportsOf returns those of the program or library that has an executable mapping.
func ExportsOf(memory *remote.Memory, m code.Mapping) (*Exports, error) {
	l, err := Find(memory, path.Base(strings.TrimSuffix(m.Path, " (deleted)")), m.Start)
	if err != nil {
		return nil, err
	}
	tags, err := l.dynamicTags()
	if err != nil {
		return nil, err
	}
	e := &Exports{memory: memory, bias: l.bias, symbols: l.absolute(tags[elf.DT_SYMTAB]), names: l.absolute(tags[elf.DT_STRTAB])}
	switch gnu, old := l.absolute(tags[elf.DT_GNU_HASH]), l.absolute(tags[elf.DT_HASH]); {
	case tags[elf.DT_GNU_HASH] != 0:
		e.gnu, e.bucketCount, e.firstHashed = true, e.uint32(gnu), e.uint32(gnu+4)
		e.buckets = gnu + 16 + 8*uint64(e.uint32(gnu+8)) // after the Bloom filter
	case tags[elf.DT_HASH] != 0:
		e.bucketCount, e.buckets = e.uint32(old), old+8
	}
	if e.chains = e.buckets + 4*uint64(e.bucketCount); e.err == nil && e.bucketCount == 0 {
		return nil, fmt.Errorf("%s exports no symbols", l.name)
	}
	return e, e.err
}

// Err returns the first failure to read the process. After one, Lookup finds nothing.
func (e *Exports) Err() error { return e.err }

// Lookup returns a symbol that the file defines. A thread-local variable's address is its offset in the file's block.
func (e *Exports) Lookup(name string) Symbol {
	const maxChain = 1024
	hash := sysvHash(name)
	if e.gnu {
		hash = gnuHash(name)
	}
	index := e.uint32(e.buckets + 4*uint64(hash%e.bucketCount))
	for steps := 0; index != 0 && index >= e.firstHashed && steps < maxChain && e.err == nil; steps++ {
		link := e.uint32(e.chains + 4*uint64(index-e.firstHashed))
		if !e.gnu || link|1 == hash|1 {
			if symbol, ok := e.symbolNamed(index, name); ok {
				return symbol
			}
		}
		switch {
		case !e.gnu:
			index = link
		case link&1 == 0:
			index++
		default:
			index = 0
		}
	}
	return Symbol{}
}

func (e *Exports) symbolNamed(index uint32, name string) (Symbol, bool) {
	var raw [elf.Sym64Size]byte
	var symbol elf.Sym64
	e.read(e.symbols+uint64(index)*elf.Sym64Size, raw[:])
	_, _ = binary.Decode(raw[:], binary.LittleEndian, &symbol) // it has the right size
	found := make([]byte, len(name)+1)
	e.read(e.names+uint64(symbol.Name), found)
	if e.err != nil || string(found) != name+"\x00" || elf.SectionIndex(symbol.Shndx) == elf.SHN_UNDEF {
		return Symbol{}, false
	} else if elf.ST_TYPE(symbol.Info) == elf.STT_TLS {
		return Symbol{symbol.Value, symbol.Size}, true
	}
	return Symbol{e.bias + symbol.Value, symbol.Size}, true
}

func (e *Exports) read(address uint64, into []byte) {
	if e.err == nil {
		e.err = e.memory.Read(remote.Span{Address: address, Into: into})
	}
}

func (e *Exports) uint32(address uint64) uint32 {
	var raw [4]byte
	e.read(address, raw[:])
	return binary.LittleEndian.Uint32(raw[:])
}

func gnuHash(name string) uint32 {
	hash := uint32(5381)
	for _, c := range []byte(name) {
		hash = hash*33 + uint32(c)
	}
	return hash
}

func sysvHash(name string) (hash uint32) {
	for _, c := range []byte(name) {
		hash = hash<<4 + uint32(c)
		hash = (hash ^ hash>>24&0xf0) & 0x0fffffff
	}
	return hash
}
