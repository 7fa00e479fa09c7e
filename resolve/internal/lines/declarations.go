package lines

import (
	"cmp"
	"slices"
)

// declaration is what an entry contributes to a function's name.
type declaration struct {
	file          *debugFile
	offset        uint64
	read          bool
	kind          kind
	external      bool
	line          int32 // DW_AT_decl_line, or 0
	name, linkage *lazyString
	origin        *declaration // stays unread if it is in a missing dwz file
	parent        *declaration // kept only where it is needed to qualify name

	named    bool
	fullName string
}

// maxReferences bounds a chain of references. From an inlined call to its abstract function and on to that
// function's declaration takes two. LTO adds one, and each function that encloses a local class adds as many again.
const maxReferences = 16

// startLine returns the first line along the chain of references, so a definition's comes before its declaration's.
func (d *declaration) startLine() int32 {
	for i := 0; d != nil && i < maxReferences; i, d = i+1, d.origin {
		if d.line > 0 {
			return d.line
		}
	}
	return 0
}

// target returns where a reference leads. The file is nil if it is missing, or the reference is a type signature.
func (u *unit) target(v *value) (*debugFile, uint64) {
	switch v.class {
	case unitReference:
		return u.file, u.offset + v.number
	case fileReference:
		return u.file, u.infoBase + v.number
	case altReference:
		return u.file.alt, v.number
	}
	return nil, 0
}

func (f *debugFile) declarationAt(offset uint64) (d *declaration, isNew bool) {
	if d = f.declarations[offset]; d != nil {
		return d, false
	}
	f.chargeMemory(recordBytes)
	d = &declaration{file: f, offset: offset}
	f.declarations[offset] = d
	return d, true
}

// declare records the last entry of path, and queues the entry that it refers to.
func (u *unit) declare(path []entry) *declaration {
	e := &path[len(path)-1]
	d, _ := u.file.declarationAt(e.offset)
	if d.read {
		return d
	}
	d.read, d.kind, d.external = true, e.kind, e.at[atExternal].number != 0
	d.line = int32(e.at[atDeclLine].number)
	d.name, d.linkage = u.requestString(&e.at[atName]), u.requestString(&e.at[atLinkageName])
	switch file, offset := u.target(&e.at[atOrigin]); {
	case d.linkage != nil:
	case file != nil:
		var isNew bool
		if d.origin, isNew = file.declarationAt(offset); isNew {
			file.unread = append(file.unread, d.origin)
		}
	case e.has(atOrigin) && (d.name == nil || e.kind != classKind):
		d.origin = &declaration{}
	default:
		d.parent = u.declareParent(path)
	}
	return d
}

func (u *unit) declareParent(path []entry) *declaration {
	for i := len(path) - 2; i > 0; i-- {
		if path[i].kind != otherKind {
			return u.declare(path[:i+1])
		}
	}
	return nil
}

// readDeclarationsInUnit follows the references within u while it is still in the window,
// which for most files saves all further passes.
func (f *debugFile) readDeclarationsInUnit(u *unit) {
	if f.info.canReread(u.end - u.offset) {
		f.postponed = append(f.postponed, u.readDeclarations(f.takeUnread())...)
	}
}

// readDeclarations reads all queued declarations, in passes from the start of the file to its end.
func (f *debugFile) readDeclarations() {
	for range maxReferences {
		f.unread, f.postponed = append(f.unread, f.postponed...), nil
		for wanted := f.takeUnread(); len(wanted) > 0; {
			u := f.unitAt(wanted[0].offset)
			_, own, after := u.split(wanted)
			f.postponed, wanted = append(f.postponed, u.readDeclarations(own)...), after
		}
	}
}

// takeUnread returns the queued declarations, in file order.
func (f *debugFile) takeUnread() []*declaration {
	wanted := slices.DeleteFunc(f.unread, func(d *declaration) bool { return d.read })
	f.unread = nil
	slices.SortFunc(wanted, func(a, b *declaration) int { return cmp.Compare(a.offset, b.offset) })
	return wanted
}

func (u *unit) split(sorted []*declaration) (before, own, after []*declaration) {
	byOffset := func(d *declaration, offset uint64) int { return cmp.Compare(d.offset, offset) }
	from, _ := slices.BinarySearchFunc(sorted, u.offset, byOffset)
	to, _ := slices.BinarySearchFunc(sorted, u.end, byOffset)
	return sorted[:from], sorted[from:to], sorted[to:]
}

// readDeclarations reads those of wanted that are in u, and what they refer to while that is cheap.
// It returns the rest. It walks from the top of the unit because entries do not record their parents.
func (u *unit) readDeclarations(wanted []*declaration) (rest []*declaration) {
	for range maxReferences {
		before, own, after := u.split(wanted)
		rest = append(append(rest, before...), after...)
		if len(own) == 0 {
			return rest
		}
		for path := range u.entries() {
			offset := path[len(path)-1].offset
			for ; len(own) > 0 && own[0].offset <= offset; own = own[1:] {
				if own[0].offset == offset {
					u.declare(path)
				}
			}
			if len(own) == 0 {
				break
			}
		}
		if wanted = u.file.takeUnread(); !u.file.info.canReread(u.end - u.offset) {
			break
		}
	}
	return append(rest, wanted...)
}
