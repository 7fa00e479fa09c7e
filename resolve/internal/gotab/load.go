package gotab

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/proffs/proffs/resolve/internal/spill"
)

// Load copies f's line table into a set. It returns nil and no error if f is not a Go
// program.
func Load(set *spill.Set, f *elf.File) (*Table, error) {
	if f.Section(".gopclntab") == nil && f.Section(".go.buildinfo") == nil {
		return nil, nil
	}
	t, err := load(image{f, set})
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
	for i, part := range []**spill.Array[byte]{&t.funcnametab, &t.cutab, &t.filetab, &t.pctab} {
		const sliceWords = 3
		start, end := m.word(moduleFuncnametab+i*sliceWords), m.word(moduleFuncnametab+(i+1)*sliceWords)
		if *part, err = im.copy(start, end-start); err != nil {
			return nil, err
		}
	}
	functions, err := image{im.File, im.set.Scratch()}.copy(m.word(modulePclntable), m.word(modulePclntable+1))
	if err != nil {
		return nil, err
	}
	if err := t.readFunctions(im.set, functions, word(m.header, headerFunctionCount)); err != nil {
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
func (t *Table) readFunctions(set *spill.Set, data *spill.Array[byte], count uint64) error {
	const pairBytes = 8
	if count == 0 || count > uint64(data.Len())/(pairBytes+t.layout.funcBytes) {
		return fmt.Errorf("%d functions in a table of %d bytes", count, data.Len())
	}
	functions := spill.NewIndexBuilder(set, int(count), func(fn *function) uint64 { return uint64(fn.entry) })
	pairs, records := data.Window(), data.Window()
	t.end, _ = uint32At(&pairs, count*pairBytes)
	previous := uint32(0)
	for i := range count {
		offset, _ := uint32At(&pairs, i*pairBytes+4)
		fn, ok := t.layout.function(records.From(int(offset), maxFuncBytes))
		if !ok || fn.entry < previous || fn.entry > t.end {
			return fmt.Errorf("function %d is corrupt", i)
		}
		functions.Append(fn)
		previous = fn.entry
	}
	t.functions = functions.Finish()
	return nil
}
