package metadata

import (
	"bytes"
	"cmp"
	"io"
	"sort"
	"strings"
)

const (
	rootSignature = 'B' | 'S'<<8 | 'J'<<16 | 'B'<<24
	maxNameBytes  = 1024 // as the runtime has it
	maxNesting    = 32
)

// The columns that are read.
const (
	typeName, typeNamespace, typeMethods = 1, 2, 5
	methodName                           = 3
	nestedType, enclosingType            = 0, 1
)

// Assembly is where the tables and the strings of one image are.
type Assembly struct {
	image               io.ReaderAt
	strings, stringsEnd int64
	types, methods      rowSet
	nesting             rowSet
}

type rowSet struct {
	start, count, rowBytes int64
	widths                 []int64
}

func openRoot(image io.ReaderAt, root int64) (*Assembly, error) {
	const versionLength, maxStreams, maxStreamName = 12, 16, 32
	a, r := &Assembly{image: image}, reader{from: image}
	at := root + versionLength + 4 + r.u32(root+versionLength) + 4
	var tables int64
	for range min(r.u16(at-2), maxStreams) {
		start, size, name := root+r.u32(at), r.u32(at+4), r.text(at+8, maxStreamName)
		switch name {
		case "#~", "#-":
			tables = start
		case "#Strings":
			a.strings, a.stringsEnd = start, start+size
		}
		at += 8 + int64(len(name)+4)&^3
	}
	if tables == 0 || a.strings == 0 {
		return nil, cmp.Or(r.err, errDamaged)
	}
	return a, a.readTableHeader(tables)
}

func (a *Assembly) readTableHeader(at int64) error {
	const heapSizes, present, rowCounts, hasExtraWord = 6, 8, 24, 0x40
	r := reader{from: a.image}
	heaps, valid := r.number(at+heapSizes, 1), r.number(at+present, 8)
	var rows [tableCount]int64
	at += rowCounts
	for t := range unused {
		if valid>>t&1 != 0 {
			rows[t], at = r.u32(at), at+4
		}
	}
	if heaps&hasExtraWord != 0 {
		at += 4
	}
	if rows[methodPtr] != 0 {
		return errDamaged // only a debugger's edits put methods out of order
	}
	wanted := map[table]*rowSet{typeDef: &a.types, methodDef: &a.methods, nestedClass: &a.nesting}
	for t, columns := range widths(&rows, heaps) {
		set := rowSet{start: at, count: rows[t], widths: columns}
		for _, width := range columns {
			set.rowBytes += width
		}
		if into := wanted[table(t)]; into != nil {
			*into = set
		}
		at += set.count * set.rowBytes
	}
	return r.err
}

// text reads a string that ends in a zero byte.
func (r *reader) text(at, limit int64) string {
	var text []byte
	for r.err == nil {
		// Aligned pieces do not reach into a page that the string does not.
		const piece = 64
		buffer := make([]byte, piece-(at+int64(len(text)))%piece)
		n, err := r.from.ReadAt(buffer, at+int64(len(text)))
		part, _, ended := bytes.Cut(buffer[:n], []byte{0})
		if text = append(text, part...); int64(len(text)) >= limit {
			r.err = errDamaged
		} else if ended {
			return string(text)
		} else {
			r.err = err
		}
	}
	return ""
}

// cell reads one column of a row, which counts from 1.
func (r *reader) cell(set *rowSet, row int64, column int) int64 {
	if row < 1 || row > set.count {
		r.err = cmp.Or(r.err, errDamaged)
	}
	at := set.start + (row-1)*set.rowBytes
	for _, width := range set.widths[:column] {
		at += width
	}
	return int64(r.number(at, int(set.widths[column])))
}

// lastAtMost returns the last row whose value in a sorted column is at most the given one, or 0.
func (r *reader) lastAtMost(set *rowSet, column int, value int64) int64 {
	return int64(sort.Search(int(set.count), func(i int) bool { return r.cell(set, int64(i)+1, column) > value }))
}

// MethodName returns a name such as Shop.Cart.Total for a row of MethodDef. A nested type follows the one that encloses it.
func (a *Assembly) MethodName(row uint32) (string, error) {
	r := reader{from: a.image}
	text := func(set *rowSet, row int64, column int) string {
		at := a.strings + r.cell(set, row, column)
		return r.text(at, min(a.stringsEnd-at, maxNameBytes))
	}
	name := text(&a.methods, int64(row), methodName)
	owner := r.lastAtMost(&a.types, typeMethods, int64(row))
	for range maxNesting {
		name = text(&a.types, owner, typeName) + "." + name
		nested := r.lastAtMost(&a.nesting, nestedType, owner)
		if nested != 0 && r.cell(&a.nesting, nested, nestedType) == owner {
			owner = r.cell(&a.nesting, nested, enclosingType)
			continue
		}
		if namespace := text(&a.types, owner, typeNamespace); namespace != "" {
			name = namespace + "." + name
		}
		if r.err != nil {
			return "", r.err
		}
		return strings.ToValidUTF8(name, "\uFFFD"), nil
	}
	return "", errDamaged
}
