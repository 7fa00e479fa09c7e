package shapes

import (
	"cmp"
	"debug/elf"
	"errors"
	"strings"

	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/machinecode"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	chunkBytes = 128 << 10
	overlap    = 16 // so that an instruction is whole in the chunk where it starts
	maxChunks  = 64 // kept for a file, and read for one question
)

var errScattered = errors.New("the code leads all over its file")

// text is the machinecode.Image of a binary.
type text struct {
	segments []elf.ProgHeader
	symbols  *symtab.Table
	chunks   map[uint64][]byte // by address

	// These last for one question.
	open  func() (*elffile.File, error)
	file  *elffile.File
	reads int
	err   error
}

// during lets question read the file, and returns the first failure to do so.
func (t *text) during(open func() (*elffile.File, error), question func()) error {
	t.open, t.reads, t.err = open, 0, nil
	defer func() {
		t.file.Close()
		t.open, t.file = nil, nil
	}()
	question()
	if err := t.file.ReadError(); err != nil {
		clear(t.chunks)
		return err
	}
	return t.err
}

func (t *text) bytes() (total int) {
	for _, chunk := range t.chunks {
		total += len(chunk)
	}
	return total
}

// Code implements machinecode.Image.
func (t *text) Code(address uint64) []byte {
	for _, segment := range t.segments {
		if offset := address - segment.Vaddr; offset < segment.Filesz {
			within := offset % chunkBytes
			chunk, ok := t.chunks[address-within]
			if !ok {
				chunk = t.read(segment, offset-within)
			}
			return chunk[min(within, uint64(len(chunk))):]
		}
	}
	return nil
}

func (t *text) read(segment elf.ProgHeader, offset uint64) []byte {
	if t.reads++; t.reads > maxChunks {
		t.err = cmp.Or(t.err, errScattered)
	}
	if t.err == nil && t.file == nil {
		t.file, t.err = t.open()
	}
	if t.err != nil {
		return nil
	}
	var chunk []byte
	for _, p := range t.file.Progs {
		if p.Type == elf.PT_LOAD && p.Vaddr == segment.Vaddr && p.Filesz == segment.Filesz { // in an archive the offsets differ
			chunk = make([]byte, min(chunkBytes+overlap, segment.Filesz-offset))
			n, _ := p.ReadAt(chunk, int64(offset)) // a file that is cut short only tells less
			chunk = chunk[:n]
			break
		}
	}
	if t.chunks == nil || len(t.chunks) == maxChunks {
		t.chunks = map[uint64][]byte{}
	}
	t.chunks[segment.Vaddr+offset] = chunk
	return chunk
}

// Function implements machinecode.Image.
func (t *text) Function(address uint64) (machinecode.Function, bool) {
	if t.symbols == nil {
		return machinecode.Function{}, false
	}
	s, ok := t.symbols.Lookup(address)
	return machinecode.Function{Name: strings.TrimSuffix(s.Name, "@plt"), Start: s.Start, Size: s.Size, Stub: s.Stub}, ok
}
