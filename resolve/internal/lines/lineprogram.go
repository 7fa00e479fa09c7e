package lines

import (
	"cmp"
	"slices"
)

// lineTable is a unit's line table, and the queries that it must answer.
type lineTable struct {
	unit    *unit
	offset  uint64
	compDir *lazyString // may be nil
	queries queries
	files   map[uint64]*sourceFile // the indexes in use; nil until read, or if the table has no such file

	dwoName  *lazyString // nil unless the unit is a skeleton
	splitErr *SplitError
}

// lineProgram is the header of a line table.
type lineProgram struct {
	format
	start, end            uint64 // of the instructions
	minInstructionLength  uint64
	lineBase              int8
	lineRange, opcodeBase uint8
	opcodeLengths         [256]uint8
}

// Opcodes of a line program, standard and then extended.
const (
	opExtended       = 0
	opCopy           = 1
	opAdvancePC      = 2
	opAdvanceLine    = 3
	opSetFile        = 4
	opConstAddPC     = 8
	opFixedAdvancePC = 9

	opEndSequence = 1
	opSetAddress  = 2
)

func (s *search) readTables() {
	slices.SortFunc(s.tables, func(a, b *lineTable) int { return cmp.Compare(a.offset, b.offset) })
	var lists fileLists
	for _, t := range s.tables {
		program := readLineProgram(s.main.line, t)
		lists.read(s.main.line, program.format)
		s.run(&program, t)
		for index := range t.files {
			if file := lists.file(t, index); file != nil {
				t.files[index] = file
				s.sources = append(s.sources, file)
			}
		}
	}
}

// readLineProgram leaves r at the lists of directories and files.
func readLineProgram(r *section, t *lineTable) lineProgram {
	p := lineProgram{format: t.unit.format}
	r.seek(t.offset)
	p.end, p.offsetSize = r.length()
	if p.version = uint16(r.uint(2)); p.version < 2 || p.version > 5 {
		fail("the line table at %#x is of version %d, not 2 to 5", t.offset, p.version)
	}
	if p.version >= 5 {
		r.skip(2) // the sizes of an address and a segment
	}
	p.start = r.after(r.uint(p.offsetSize))
	p.minInstructionLength = r.uint(1)
	if p.version >= 4 {
		r.skip(1) // operations per instruction, for VLIW machines
	}
	r.skip(1) // default_is_stmt
	p.lineBase, p.lineRange, p.opcodeBase = int8(r.byte()), r.byte(), r.byte()
	if p.lineRange == 0 || p.opcodeBase == 0 || p.start > p.end {
		fail("the line table at %#x has a damaged header", t.offset)
	}
	for op := uint8(1); op < p.opcodeBase; op++ {
		p.opcodeLengths[op] = r.byte()
	}
	return p
}

// row is a row of the line table. It applies from its address up to that of the next row in its sequence.
type row struct {
	vaddr, file uint64
	line        int64
	kept        bool // the code was not discarded by the linker
}

// run executes the line program until each query of t has its row.
func (s *search) run(p *lineProgram, t *lineTable) {
	r, left := s.main.line, len(t.queries)
	initial := row{file: 1, line: 1}
	last, now := initial, initial
	emit := func() {
		if last.kept && now.kept && last.vaddr < now.vaddr {
			left -= s.assignRow(t, last, now.vaddr)
		}
		last = now
	}
	for r.seek(p.start); left > 0 && r.offset() < p.end; {
		switch op := r.byte(); {
		case op >= p.opcodeBase:
			now.vaddr += uint64((op-p.opcodeBase)/p.lineRange) * p.minInstructionLength
			now.line += int64(p.lineBase) + int64((op-p.opcodeBase)%p.lineRange)
			emit()
		case op == opCopy:
			emit()
		case op == opAdvancePC:
			now.vaddr += r.uleb() * p.minInstructionLength
		case op == opAdvanceLine:
			now.line += r.sleb()
		case op == opSetFile:
			now.file = r.uleb()
		case op == opConstAddPC:
			now.vaddr += uint64((255-p.opcodeBase)/p.lineRange) * p.minInstructionLength
		case op == opFixedAdvancePC:
			now.vaddr += r.uint(2)
		case op == opExtended:
			length := r.uleb()
			end := r.after(length)
			if length == 0 {
				continue
			}
			switch r.byte() {
			case opEndSequence:
				now.kept = last.kept // DW_LNE_set_address may have put the end just past the code section
				emit()
				last, now = initial, initial
			case opSetAddress:
				now.vaddr = r.uint(uint8(min(length-1, 8)))
				now.kept = s.isCode(now.vaddr)
			}
			r.seek(end)
		default:
			for range p.opcodeLengths[op] {
				r.uleb()
			}
		}
	}
}

// assignRow gives r to the queries in [r.vaddr, end) that have no row yet, and counts them.
func (s *search) assignRow(t *lineTable, r row, end uint64) (filled int) {
	within := t.queries.within(r.vaddr, end)
	s.chargeWork(len(within))
	for _, p := range within {
		if !p.hasRow {
			p.hasRow, p.file, p.line = true, r.file, int32(r.line)
			t.files[r.file] = nil
			filled++
		}
	}
	return filled
}
