package vm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/proffs/proffs/jit/internal/elfsym"
	"github.com/proffs/proffs/jit/internal/remote"
)

// maxStruct bounds the size of a structure, and so every offset into one.
const maxStruct = 4096

// field is where an integer or a pointer lies in a structure.
type field struct{ offset, size int }

func (f field) end() int { return f.offset + f.size }

// in reads the field from a copy of its structure.
func (f field) in(structure []byte) uint64 {
	var word [8]byte
	copy(word[:], structure[f.offset:f.end()])
	return binary.LittleEndian.Uint64(word[:])
}

// signedIn is in for a signed field.
func (f field) signedIn(structure []byte) int64 {
	unused := 64 - 8*f.size
	return int64(f.in(structure)<<unused) >> unused
}

// tables is the JVM's description of its own structures (vmStructs.cpp). Looking up something that is missing sets err,
// so that a whole layout can be taken and then checked once.
type tables struct {
	fields    map[string]declaration // by "Type::_field"
	sizes     map[string]uint64
	constants map[string]int32
	err       error
}

type declaration struct {
	typeName        string
	offset, address uint64
}

// readFields reads only the table of fields.
func readFields(p *remote.PageCache, exported elfsym.Symbols) (*tables, error) {
	t := &tables{fields: map[string]declaration{}, sizes: map[string]uint64{}, constants: map[string]int32{}}
	return t, readRows(p, exported, "Struct", []string{"TypeName", "FieldName", "TypeString", "Offset", "Address"}, func(row []uint64) {
		t.fields[p.Text(row[0])+"::"+p.Text(row[1])] = declaration{p.Text(row[2]), row[3], row[4]}
	})
}

func readTables(memory *remote.Memory, exported elfsym.Symbols) (*tables, error) {
	p := remote.NewPageCache(memory)
	t, err := readFields(p, exported)
	if err != nil {
		return nil, err
	}
	err = readRows(p, exported, "Type", []string{"TypeName", "Size"}, func(row []uint64) { t.sizes[p.Text(row[0])] = row[1] })
	if err != nil {
		return nil, err
	}
	err = readRows(p, exported, "IntConstant", []string{"Name", "Value"}, func(row []uint64) { t.constants[p.Text(row[0])] = int32(row[1]) })
	return t, err
}

func (t *tables) has(name string) bool {
	_, ok := t.fields[name]
	return ok
}

// either returns the name that this JVM has for a field that has been renamed or moved, or else the first.
func (t *tables) either(names ...string) string {
	return names[max(slices.IndexFunc(names, t.has), 0)]
}

func (t *tables) constant(name string) int32 {
	value, ok := t.constants[name]
	if !ok {
		t.setMissing(name)
	}
	return value
}

func (t *tables) setMissing(name string) {
	if t.err == nil {
		t.err = fmt.Errorf("its structure tables lack a usable %s", name)
	}
}

func (t *tables) offset(name string) int {
	d, ok := t.fields[name]
	if !ok || d.offset > maxStruct {
		t.setMissing(name)
		return 0
	}
	return int(d.offset)
}

// field returns a member of a structure, and grows size to hold it.
func (t *tables) field(size *int, name string) field {
	typeName := t.fields[name].typeName
	width := t.sizes[typeName]
	if typeName != "" && typeName[len(typeName)-1] == '*' {
		width = 8
	}
	if width == 0 || width > 8 {
		t.setMissing(name)
		width = 1
	}
	f := field{t.offset(name), int(width)}
	*size = max(*size, f.end())
	return f
}

func (t *tables) size(typeName string) int {
	size := t.sizes[typeName]
	if size == 0 || size > maxStruct {
		t.setMissing(typeName)
		return 1
	}
	return int(size)
}

func (t *tables) static(name string) uint64 {
	address := t.fields[name].address
	if address == 0 {
		t.setMissing(name)
	}
	return address
}

// staticRange returns the least range that holds every static variable.
func (t *tables) staticRange() Range {
	all := Range{Start: math.MaxUint64}
	for _, d := range t.fields {
		if d.address != 0 {
			all = Range{min(all.Start, d.address), max(all.End, d.address)}
		}
	}
	return all
}

// readRows visits the given columns of each row of the table gHotSpotVM<table>s, which ends where the first is zero.
func readRows(p *remote.PageCache, exported elfsym.Symbols, table string, columns []string, visit func([]uint64)) error {
	const maxRows = 8192 // there are about 800
	var missing error
	variable := func(suffix string) uint64 {
		name := "gHotSpotVM" + table + suffix
		address, ok := exported[name]
		if !ok {
			missing = cmp.Or(missing, p.Err(), fmt.Errorf("libjvm.so does not export %s, so it is not HotSpot", name))
			return 0
		}
		return p.Word(address)
	}
	entry, stride := variable("s"), variable("EntryArrayStride")
	offsets, row := make([]uint64, len(columns)), make([]uint64, len(columns))
	for i, column := range columns {
		offsets[i] = variable("Entry" + column + "Offset")
	}
	if err := cmp.Or(missing, p.Err()); err != nil {
		return err
	}
	if entry == 0 || stride == 0 {
		return ErrStarting
	}
	for range maxRows {
		for i, offset := range offsets {
			row[i] = p.Word(entry + offset)
		}
		if row[0] == 0 || p.Err() != nil {
			return p.Err()
		}
		visit(row)
		entry += stride
	}
	return fmt.Errorf("its %s table does not end", table)
}
