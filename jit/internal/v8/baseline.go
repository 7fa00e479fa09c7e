package v8

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

const sizesSymbol = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

var sizesFinder = elfsym.Finder{Names: []string{sizesSymbol}}

// bytecodeSizes is the length of each opcode's instruction: with plain operands, then wide, then extra wide.
type bytecodeSizes []byte

// lazySizes is read when it is first needed, since from Node 24 on that takes the file's symbol table.
type lazySizes struct {
	address uint64
	table   bytecodeSizes
	tried   bool
}

func (s *source) bytecodeSizes() bytecodeSizes {
	l := &s.sizes
	if l.tried {
		return l.table
	}
	l.tried = true
	var err error
	if l.address == 0 {
		var library *elfsym.Library
		var symbols elfsym.Symbols
		if library, err = elfsym.Find(s.Memory, path.Base(strings.TrimSuffix(s.node.Path, " (deleted)")), s.node.Start); err == nil {
			symbols, err = sizesFinder.Find(library)
		}
		l.address = symbols[sizesSymbol]
	}
	table := make(bytecodeSizes, 3*s.heap.opcodes)
	if err == nil {
		err = s.Memory.Read(remote.Span{Address: l.address, Into: table})
	}
	if err == nil {
		l.table = table
	} else if !s.Memory.Gone() {
		s.Problem("baseline code has no lines, since V8's table of bytecode sizes cannot be read: " + err.Error())
	}
	return l.table
}

// offsetMap leads from baseline code to the bytecode that it was made from.
type offsetMap []offsetEntry

type offsetEntry struct{ end, bytecode int32 }

// parseOffsets decodes the length of the prologue, and then that of each instruction's code.
func parseOffsets(encoded, bytecode []byte, sizes bytecodeSizes) (offsets offsetMap, ok bool) {
	const prefixes = 4 // Wide, ExtraWide, and the debugger's two
	opcodes := len(sizes) / 3
	end, at := int32(0), -1
	for len(encoded) > 0 {
		length, n := binary.Uvarint(encoded)
		if n <= 0 || length > maxTableBytes || end > maxTableBytes || at >= len(bytecode) {
			return nil, false
		}
		end, encoded = end+int32(length), encoded[n:]
		if offsets = append(offsets, offsetEntry{end, int32(at)}); at < 0 {
			at = 0
			continue
		}
		scale := 0
		if bytecode[at] < prefixes {
			scale, at = 1+int(bytecode[at]%2), at+1
		}
		if at == len(bytecode) || int(bytecode[at]) >= opcodes {
			return nil, false
		}
		at += int(sizes[scale*opcodes+int(bytecode[at])])
	}
	return offsets, at == len(bytecode) // or the sizes are not this build's
}

// at returns the bytecode offset of one in the code, which in the prologue is -1.
func (m offsetMap) at(offset int32) (int32, bool) {
	i, _ := slices.BinarySearchFunc(m, offset, func(e offsetEntry, offset int32) int { return int(e.end - offset - 1) })
	if i == len(m) {
		return 0, false
	}
	return m[i].bytecode, true
}

// offsetsOf returns nil if baseline code can have no lines.
func (s *source) offsetsOf(encoded, bytecode []byte) offsetMap {
	sizes := s.bytecodeSizes()
	if sizes == nil {
		return nil
	}
	offsets, ok := parseOffsets(encoded, bytecode, sizes)
	if !ok {
		s.Problem("some baseline code has no lines, since it does not match its bytecode: this may be a patched build")
		return nil
	}
	return offsets
}
