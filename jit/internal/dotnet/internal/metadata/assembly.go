package metadata

import (
	"cmp"
	"io"
	"strings"
)

const (
	maxNameBytes = 1024 // as the runtime has it
	maxNesting   = 32
)

// The columns that are read.
const (
	typeName, typeNamespace, typeMethods = 1, 2, 5
	methodBody, methodName               = 0, 3
	nestedType, enclosingType            = 0, 1
)

// Assembly is where the tables and the heaps of one image are.
type Assembly struct {
	image          io.ReaderAt
	place          func(rva int64) int64 // gives an address's offset in the image
	debugDirectory span                  // by address
	strings        span

	types, methods, nesting rowSet
}

func (a *Assembly) readRoot(root int64) error {
	r := reader{from: a.image}
	streams := r.streams(root)
	tables := cmp.Or(streams["#~"], streams["#-"])
	if a.strings = streams["#Strings"]; tables.start == 0 || a.strings.start == 0 {
		return cmp.Or(r.err, errDamaged)
	}
	rows, heaps, at := r.tableHeader(tables.start)
	if rows[methodPtr] != 0 {
		return errDamaged // only a debugger's edits put methods out of order
	}
	wanted := map[table]*rowSet{typeDef: &a.types, methodDef: &a.methods, nestedClass: &a.nesting}
	for t, columns := range widths(&rows, heaps) {
		set := newRowSet(at, rows[t], columns...)
		if into := wanted[table(t)]; into != nil {
			*into = set
		}
		at = set.end()
	}
	return r.err
}

// MethodName returns a name such as Shop.Cart.Total for a row of MethodDef. A nested type follows the one that encloses it.
func (a *Assembly) MethodName(row uint32) (string, error) {
	r := reader{from: a.image}
	text := func(set *rowSet, row int64, column int) string {
		at := a.strings.start + r.cell(set, row, column)
		return r.text(at, min(a.strings.end-at, maxNameBytes))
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
