// Package disasm lists x86-64 and arm64 machine code in GNU syntax, as perf and objdump do.
//
// Samples are shown beside instructions by address, so the boundaries matter more than the text:
// an instruction that the decoder does not know is still stepped over whole, and shown as its bytes.
// Nothing here depends on the machine that we run on.
package disasm

import (
	"debug/elf"
	"fmt"
	"strings"
)

// Instruction is one line of a listing.
type Instruction struct {
	Address uint64
	Size    int
	Text    string
}

// Decode lists code, which sits at vaddr; every byte is in exactly one instruction.
// symbol, which may be nil, names the targets of branches and references, and returns "" where it cannot.
func Decode(machine elf.Machine, code []byte, vaddr uint64, symbol func(uint64) (name string, start uint64)) ([]Instruction, error) {
	var decode func(code []byte, vaddr uint64, symbol symbolizer) (size int, text string)
	switch machine {
	case elf.EM_X86_64:
		decode = decodeX86
	case elf.EM_AARCH64:
		decode = decodeARM
	default:
		return nil, fmt.Errorf("cannot disassemble code for %v: only x86-64 and arm64 are known", machine)
	}
	var listing []Instruction
	for len(code) > 0 {
		size, text := decode(code, vaddr, symbol)
		listing = append(listing, Instruction{vaddr, size, strings.TrimSpace(text)})
		code, vaddr = code[size:], vaddr+uint64(size)
	}
	return listing, nil
}

type symbolizer func(uint64) (name string, start uint64)

// label returns " <name+0x10>", or "" for an address with no name.
func (symbol symbolizer) label(target uint64) string {
	if symbol == nil {
		return ""
	}
	switch name, start := symbol(target); {
	case name == "":
		return ""
	case start == target:
		return " <" + name + ">"
	default:
		return fmt.Sprintf(" <%s+%#x>", name, target-start)
	}
}

func asBytes(code []byte) (size int, text string) {
	return len(code), ".byte " + strings.ReplaceAll(fmt.Sprintf("% #x", code), " ", ",")
}
