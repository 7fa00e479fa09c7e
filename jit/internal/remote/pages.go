package remote

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// PageCache reads many small values that lie close together, such as a runtime's tables, with one system call a page.
// It never reads a page again, so use one for a single pass. As with bufio.Scanner, a failure is sticky: later values
// are zero, and no value may be used until Err has been checked.
type PageCache struct {
	memory    *Memory
	byAddress map[uint64][]byte
	err       error
}

// NewPageCache returns an empty cache.
func NewPageCache(memory *Memory) *PageCache {
	return &PageCache{memory: memory, byAddress: map[uint64][]byte{}}
}

// Err returns the first failure.
func (p *PageCache) Err() error { return p.err }

// from returns the bytes from an address to the end of its page.
func (p *PageCache) from(address uint64) []byte {
	const maxPages = 2048
	start := address &^ (pageSize - 1)
	page, ok := p.byAddress[start]
	if !ok && p.err == nil {
		if len(p.byAddress) >= maxPages {
			p.err = fmt.Errorf("its tables spread over more than %d pages", maxPages)
			return nil
		}
		page = make([]byte, pageSize)
		p.err = p.memory.Read(Span{Address: start, Into: page})
		p.byAddress[start] = page
	}
	if p.err != nil {
		return nil
	}
	return page[address-start:]
}

// Word reads an aligned word.
func (p *PageCache) Word(address uint64) uint64 {
	var word [8]byte
	copy(word[:], p.from(address))
	return binary.LittleEndian.Uint64(word[:])
}

// Text reads a C string, cut at about 128 bytes. A null pointer gives "".
func (p *PageCache) Text(address uint64) string {
	const limit = 128
	var text []byte
	for address != 0 && p.err == nil && len(text) < limit {
		chunk := p.from(address + uint64(len(text)))
		part, _, ended := bytes.Cut(chunk[:min(len(chunk), limit)], []byte{0})
		if text = append(text, part...); ended {
			break
		}
	}
	return string(text)
}
