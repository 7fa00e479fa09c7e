package listing

import (
	"context"
	"debug/elf"
	"fmt"
	"slices"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/disasm"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/spill"
	"github.com/proffs/proffs/resolve/internal/symtab"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	// maxCodeBytes bounds what one build's listing decodes. Past it, only sampled instructions are.
	maxCodeBytes = 256 << 10
	// longestInstruction is x86's.
	longestInstruction = 15
)

// Function is the instructions of a function, or of a part that the compiler moved out of it.
type Function struct {
	Name         string
	Instructions []Instruction
	Partial      bool // its bounds are not known or it is too long, so these are only the sampled instructions
}

// Instruction is one instruction, and its innermost frame if that is known.
type Instruction struct {
	Address uint64
	Size    int
	Text    string
	sites.Frame
}

// Disassembly is the functions around some addresses, in order of address.
type Disassembly struct {
	Functions []Function
	NoLines   error // why DWARF, though there is some, gave no lines
}

// Disassemble lists the functions that hold the addresses. Those in sampled are where instructions start; those in
// calls are within call instructions. The error is a note for the reader.
func (l *Listing) Disassemble(ctx context.Context, sampled, calls []uint64) (Disassembly, error) {
	if l.binary == nil {
		return Disassembly{}, l.missing
	}
	d := disassembler{file: l.binary.File, room: maxCodeBytes}
	var debug *elf.File
	if b := l.debugFile(ctx); b != nil {
		debug = b.File
	}
	store := spill.NewBriefStore()
	defer store.Close()
	arrays := store.NewSet()
	d.Symbols, _ = symtab.Load(arrays, d.file, debug) // without these, sampled instructions can still be decoded
	d.Go, _ = gotab.Load(arrays, d.file)
	d.Unwind, _ = cfi.LoadWithDebugFile(arrays, arch.Host, d.file, debug)

	exact := make(map[uint64]bool, len(sampled))
	for _, address := range sampled {
		exact[address] = true
	}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(sampled, calls)))) {
		if err := d.cover(address, exact[address]); err != nil {
			return Disassembly{}, fmt.Errorf("%s: %w", l.build.Image, err)
		}
	}
	if err := arrays.Err(); err != nil {
		return Disassembly{}, fmt.Errorf("%s: %w", l.build.Image, err)
	}
	return Disassembly{d.functions, l.addFrames(ctx, &d)}, nil
}

type disassembler struct {
	tables.Tables
	file      *elf.File
	functions []Function
	covered   uint64 // the end of the last instruction
	room      uint64
}

// function returns the zero Symbol for an address that has none.
func (d *disassembler) function(address uint64) symtab.Symbol {
	if d.Go != nil {
		if f, ok := d.Go.Lookup(address); ok {
			return symtab.Symbol{Name: f.Frames[len(f.Frames)-1].Function, Start: f.Start, Size: f.Size}
		}
	}
	symbol, _ := d.Symbol(address)
	return symbol
}

// cover decodes the function, or else the one instruction, at an address. Addresses must come in order.
func (d *disassembler) cover(address uint64, exact bool) error {
	if address < d.covered {
		return nil
	}
	symbol := d.function(address)
	if symbol.Name == "" {
		if symbol = d.Unnamed(address); symbol.Size > 0 {
			symbol.Name = fmt.Sprintf("%s at %#x", sites.Unknown, symbol.Start)
		}
	}
	f := Function{Name: symbol.Name, Partial: symbol.Size == 0 || symbol.Size > d.room || symbol.Start < d.covered}
	start, size := symbol.Start, symbol.Size
	switch {
	case !f.Partial:
		d.room -= size
	case exact:
		start, size = address, longestInstruction
	default:
		return nil
	}
	decoded, err := d.decode(start, size)
	if err != nil {
		return err
	}
	if f.Partial {
		decoded = decoded[:1]
	}
	for _, i := range decoded {
		f.Instructions = append(f.Instructions, Instruction{Address: i.Address, Size: i.Size, Text: i.Text})
		d.covered = i.Address + uint64(i.Size)
	}
	if f.Name == "" {
		f.Name = sites.Unknown
	}
	if last := len(d.functions) - 1; last >= 0 && f.Partial && d.functions[last].Partial && d.functions[last].Name == f.Name {
		d.functions[last].Instructions = append(d.functions[last].Instructions, f.Instructions...)
	} else {
		d.functions = append(d.functions, f)
	}
	return nil
}

// decode returns at least one instruction. It stops at the end of the segment.
func (d *disassembler) decode(start, size uint64) ([]disasm.Instruction, error) {
	for _, segment := range d.file.Progs {
		skip := start - segment.Vaddr
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_X == 0 || skip >= segment.Filesz {
			continue
		}
		code := make([]byte, min(size, segment.Filesz-skip))
		if _, err := segment.ReadAt(code, int64(skip)); err != nil {
			return nil, fmt.Errorf("its code at %#x cannot be read: %w", start, err)
		}
		return disasm.Decode(d.file.Machine, code, start, func(target uint64) (string, uint64) {
			symbol := d.function(target)
			return symbol.Name, symbol.Start
		})
	}
	return nil, fmt.Errorf("it has no code at %#x", start)
}

// addFrames gives instructions their lines, from Go's table or else from DWARF.
func (l *Listing) addFrames(ctx context.Context, d *disassembler) error {
	var withoutLines []*Instruction
	for _, f := range d.functions {
		for i := range f.Instructions {
			instruction := &f.Instructions[i]
			if d.Go != nil {
				if found, ok := d.Go.Lookup(instruction.Address); ok {
					instruction.Frame = sites.Frame{Method: found.Frames[0].Function, File: found.Frames[0].File, Line: found.Frames[0].Line}
					continue
				}
			}
			withoutLines = append(withoutLines, instruction)
		}
	}
	if len(withoutLines) == 0 {
		return nil
	}
	return l.readDWARF(ctx, func(ctx context.Context, options lines.Options, source *elffile.File) error {
		options.Symbol = d.Symbol
		for batch := range slices.Chunk(withoutLines, options.MaxBatch()) {
			addresses := make([]uint64, len(batch))
			for i, instruction := range batch {
				addresses[i] = instruction.Address
			}
			found, err := options.Lookup(ctx, source.File, addresses)
			if err != nil {
				return err
			}
			for i, frames := range found {
				if len(frames) > 0 {
					batch[i].Frame = sites.Frame{Method: frames[0].Function, File: frames[0].File, Line: frames[0].Line}
				}
			}
		}
		return nil
	})
}
