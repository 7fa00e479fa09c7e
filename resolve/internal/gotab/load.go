package gotab

import (
	"debug/elf"
	"errors"
	"fmt"
)

// Load copies f's line table. It returns nil and no error if f is not a Go
// program.
func Load(f *elf.File) (*Table, error) {
	if f.Section(".gopclntab") == nil && f.Section(".go.buildinfo") == nil {
		return nil, nil
	}
	t, err := load(image{f})
	if err != nil {
		return nil, fmt.Errorf("reading Go's line table: %w", err)
	}
	return t, nil
}

func load(im image) (*Table, error) {
	if im.Class != elf.ELFCLASS64 || im.Data != elf.ELFDATA2LSB {
		return nil, errors.New("not a 64-bit little-endian program")
	}
	m, err := findModule(im)
	if err != nil {
		return nil, err
	}
	layout, ok := layoutOf(m.magic())
	if !ok {
		return nil, fmt.Errorf("unknown format %#x", m.magic())
	}
	const quantumByte = 6
	t := &Table{layout: layout, text: m.word(moduleText), quantum: uint64(m.header[quantumByte])}

	// Each part runs to the start of the next.
	start := m.word(moduleFuncnametab)
	parts, err := im.read(start, m.word(modulePclntable)-start)
	if err != nil {
		return nil, err
	}
	part := func(from, to int) []byte { return parts[m.word(from)-start : m.word(to)-start] }
	t.funcnametab, t.cutab = part(moduleFuncnametab, moduleCutab), part(moduleCutab, moduleFiletab)
	t.filetab, t.pctab = part(moduleFiletab, modulePctab), part(modulePctab, modulePclntable)

	functions, err := im.read(m.word(modulePclntable), m.word(modulePclntable+1))
	if err != nil {
		return nil, err
	}
	if err := t.readFunctions(functions, word(m.header, headerFunctionCount)); err != nil {
		return nil, err
	}
	if t.text+uint64(t.end) != m.word(moduleMaxPC) {
		// A linker moved pieces of the code apart, so names would be wrong.
		return nil, errors.New("the code is not where the table says")
	}
	t.loadInlineTrees(im, m)
	t.readCode(im)
	return t, nil
}

// readFunctions reads pairs of an entry and the offset of its _func, and then
// the end of the last function.
func (t *Table) readFunctions(data []byte, count uint64) error {
	const pairBytes = 8
	if count == 0 || count > uint64(len(data))/(pairBytes+t.layout.funcBytes) {
		return fmt.Errorf("%d functions in a table of %d bytes", count, len(data))
	}
	t.functions = make([]function, count)
	t.end, _ = uint32At(data, count*pairBytes)
	previous := uint32(0)
	for i := range count {
		offset, _ := uint32At(data, i*pairBytes+4)
		fn, ok := t.layout.function(data[min(int(offset), len(data)):])
		if !ok || fn.entry < previous || fn.entry > t.end {
			return fmt.Errorf("function %d is corrupt", i)
		}
		t.functions[i], previous = fn, fn.entry
	}
	return nil
}
