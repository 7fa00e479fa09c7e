package php

import (
	"path"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
)

var compiledRegex = &code.Name{Frames: []code.Frame{{Method: "[compiled regex]"}}}

// stepRegex steps over what PCRE2 has compiled from a regular expression, which has no unwind table. That code is given
// the address of a jit_arguments in its caller's frame. Its prologue moves that from RDI to RBX, and then to RBP.
func (s *source) stepRegex(c *code.Cursor) (code.Step, bool) {
	const rbx, rdi, savedRBP = 3, 5, 5 * 8
	if code.Host != code.AMD64 {
		return code.Step{}, false
	}
	fp := c.FP
	slot, found := s.regexReturnSlot(c, c.FP)
	if found {
		fp, found = c.Word(slot - savedRBP)
	} else if len(c.Registers) > rdi {
		if slot, found = s.regexReturnSlot(c, c.Registers[rbx]); !found {
			slot, found = s.regexReturnSlot(c, c.Registers[rdi])
		}
	}
	if !found {
		return code.Step{}, false
	}
	c.PC, _ = c.Word(slot)
	c.SP, c.FP = slot+8, fp
	return code.Step{Name: compiledRegex, Unwind: code.Stepped}, true
}

// regexReturnSlot finds the return address, a few words under the arguments. It searches upwards: just under that
// address are saved registers, but above it may be return addresses that earlier calls have left.
func (s *source) regexReturnSlot(c *code.Cursor, arguments uint64) (slot uint64, found bool) {
	const maxWordsUnder = 8
	if !areRegexArguments(c, arguments) {
		return 0, false
	}
	for slot := max(arguments-8*maxWordsUnder, c.SP); slot < arguments; slot += 8 {
		if pc, _ := c.Word(slot); hasPCRE(s.mappingAt(pc)) {
			return slot, true
		}
	}
	return 0, false
}

// areRegexArguments goes by their first members: a stack in the heap, and a position between the two ends of a text.
func areRegexArguments(c *code.Cursor, address uint64) bool {
	stack, _ := c.Word(address)
	position, _ := c.Word(address + 8)
	begin, _ := c.Word(address + 16)
	end, copied := c.Word(address + 24)
	_, stackIsLocal := c.Word(stack)
	return copied && stack != 0 && !stackIsLocal && begin != 0 && begin <= position && position <= end
}

// hasPCRE is also true of PHP itself, which may have it linked in.
func hasPCRE(m code.Mapping) bool {
	return strings.HasPrefix(path.Base(m.Path), "libpcre2-8.") || Runtime{}.Detect(m)
}
