package lines

import (
	"cmp"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
)

// With -gsplit-dwarf, a binary keeps only a skeleton of each unit: its address ranges and line table. The functions
// and inlined calls are in a split unit with the same dwo id, in a .dwo file of its own or in a .dwp package of many.

// SplitFiles yields the files that may hold a binary's split units, the likeliest first. It leaves out missing ones.
type SplitFiles interface {
	Packages() iter.Seq[SplitFile]
	Objects(compDir, name string) iter.Seq[SplitFile]
}

// A SplitFile is a .dwo or .dwp file, which the lookup closes, or the reason why one could not be opened.
type SplitFile struct {
	Path   string
	ELF    *elf.File
	Closer io.Closer
	Err    error // if set, the two above are nil
}

// A SplitError says why a unit has lines, but no inlined calls.
type SplitError struct {
	Path string
	Err  error // fs.ErrNotExist if no file was found at all, ErrOtherBuild, or why the file could not be read
}

// ErrOtherBuild means that a file has no unit with the skeleton's dwo id.
var ErrOtherBuild = errors.New("it is from another build")

func (e *SplitError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *SplitError) Unwrap() error { return e.Err }

// splitReader reads the split units of one lookup.
type splitReader struct {
	*search
	files        SplitFiles
	addr, ranges *section // the binary's, which split units refer to

	pack       *dwarfPackage // nil until one is found that has a wanted unit
	noPackages bool
}

// readSplitUnits finds the scopes of the queries in skeleton units. The units' names must have been read.
func (s *search) readSplitUnits(files SplitFiles) {
	// A budget of their own, so that a corrupt file cannot use up what the binary's line tables need.
	defer func(own *budget) { s.budget = own }(s.budget)
	s.budget = newBudget(s.ctx, len(s.queries), s.share)
	r := &splitReader{search: s, files: files}
	r.addr = openSection(s.main.source, "addr", unitWindow/2, s.budget)
	r.ranges = openSection(s.main.source, "ranges", unitWindow, s.budget)
	defer func() {
		if r.pack != nil {
			r.pack.Closer.Close()
		}
	}()
	var packed []*lineTable
	for _, t := range s.skeletons {
		packageErr := r.readFromPackage(t)
		if packageErr == nil {
			packed = append(packed, t)
			continue
		}
		if t.splitErr = r.readFromObject(t); t.splitErr != nil && !errors.Is(packageErr, fs.ErrNotExist) {
			t.splitErr = packageErr
		}
		if slices.ContainsFunc(t.queries, func(q *query) bool { return q.scope != nil }) {
			t.splitErr = nil // the skeleton has the inlined calls itself
		}
	}
	// All the units of a package share its strings, so those are read in one pass.
	if len(packed) > 0 {
		if err := r.attempt(r.pack.sections.readStrings); err != nil {
			for _, t := range packed {
				t.splitErr = &SplitError{r.pack.Path, err}
			}
		}
	}
}

// attempt returns a parse error, instead of letting it end the lookup.
func (r *splitReader) attempt(read func()) (err error) {
	defer r.checkContext()
	defer catch(&err)
	read()
	return nil
}

func (r *splitReader) readFromPackage(t *lineTable) *SplitError {
	if r.pack != nil {
		return r.readPackedUnit(r.pack, t)
	}
	problem := &SplitError{Err: fs.ErrNotExist}
	if r.noPackages {
		return problem
	}
	r.noPackages = true
	for file := range r.files.Packages() {
		r.noPackages = false
		if problem = r.tryPackage(file, t); problem == nil {
			break
		}
	}
	return problem
}

// tryPackage keeps the file as r.pack if it has the unit.
func (r *splitReader) tryPackage(file SplitFile, t *lineTable) *SplitError {
	if file.Err != nil {
		return &SplitError{file.Path, file.Err}
	}
	defer func() {
		if r.pack == nil {
			file.Closer.Close()
		}
	}()
	pack := &dwarfPackage{SplitFile: file}
	if err := r.attempt(func() {
		pack.sections = r.openSections(file.ELF)
		pack.index = readUnitIndex(openSection(pack.sections.source, "cu_index", unitWindow, r.budget))
	}); err != nil {
		return &SplitError{file.Path, err}
	}
	problem := r.readPackedUnit(pack, t)
	if problem == nil {
		r.pack = pack
	}
	return problem
}

func (r *splitReader) readPackedUnit(pack *dwarfPackage, t *lineTable) *SplitError {
	return r.readUnit(pack.Path, t, func() *unit {
		parts, ok := pack.index.find(t.unit.dwoID)
		if !ok {
			return nil
		}
		u := pack.sections.readUnitHeader(parts.info)
		if !u.joinSkeleton(t.unit, parts) {
			fail("its index leads to another unit")
		}
		return u
	}, func(*debugFile) {})
}

func (r *splitReader) readFromObject(t *lineTable) *SplitError {
	compDir, name := t.compDir.String(), t.dwoName.String()
	var first *SplitError
	for file := range r.files.Objects(compDir, name) {
		problem := r.tryObject(file, t)
		if problem == nil {
			return nil
		}
		first = cmp.Or(first, problem)
	}
	if !path.IsAbs(name) {
		name = path.Join(compDir, name)
	}
	r.memory -= int64(len(name)) // not chargeMemory, whose failure here would end the lookup
	if r.memory < 0 {
		name = "a .dwo file"
	}
	return cmp.Or(first, &SplitError{name, fs.ErrNotExist})
}

func (r *splitReader) tryObject(file SplitFile, t *lineTable) *SplitError {
	if file.Err != nil {
		return &SplitError{file.Path, file.Err}
	}
	defer file.Closer.Close()
	f := new(debugFile)
	defer func() { *f = debugFile{} }() // its declarations would keep all its buffers alive
	return r.readUnit(file.Path, t, func() *unit {
		f = r.openSections(file.ELF)
		// GCC gives each type unit a section of its own, under the same name.
		for _, info := range file.ELF.Sections {
			if info.Name != ".debug_info.dwo" && info.Name != ".zdebug_info.dwo" {
				continue
			}
			f.info, f.units = newSection(f.source, "info.dwo", info, unitWindow, r.budget), nil
			for u := f.nextUnit(); u != nil; u = f.nextUnit() {
				if u.joinSkeleton(t.unit, unitParts{}) {
					return u
				}
			}
		}
		return nil
	}, (*debugFile).readStrings)
}

// readUnit searches the unit that find returns, if any. After a failure the queries keep the scopes of the skeleton,
// which has some under clang's -fsplit-dwarf-inlining.
func (r *splitReader) readUnit(path string, t *lineTable, find func() *unit, finish func(*debugFile)) *SplitError {
	before := make([]*scope, len(t.queries))
	for i, q := range t.queries {
		before[i], q.scope = q.scope, nil
	}
	var u *unit
	err := r.attempt(func() {
		if u = find(); u != nil {
			u.file.unread = nil
			r.searchUnit(u, t)
			for range maxReferences { // compilers make no references between split units
				u.file.unread = u.readDeclarations(u.file.takeUnread())
			}
			finish(u.file)
		}
	})
	if u != nil && err == nil {
		return nil
	}
	for i, q := range t.queries {
		q.scope = before[i]
	}
	return &SplitError{path, cmp.Or(err, ErrOtherBuild)}
}

func (r *splitReader) openSections(file *elf.File) *debugFile {
	f := newDebugFile(sectionSource{file: file}, ".dwo", r.budget)
	f.addr, f.ranges = r.addr, r.ranges
	return f
}

// joinSkeleton reports whether u is the split unit of skeleton, and if so gives it the bases that its entries need.
func (u *unit) joinSkeleton(skeleton *unit, parts unitParts) bool {
	if u.isTypeUnit {
		return false
	}
	u.abbrevOffset += parts.abbrev
	for range u.entries() { // before DWARF 5, the id is an attribute of the root
		break
	}
	if u.dwoID != skeleton.dwoID {
		return false
	}
	u.isSplit, u.infoBase = true, parts.info
	u.lowPC, u.addrBase, u.rangesBase = skeleton.lowPC, skeleton.addrBase, skeleton.splitRangesBase
	u.strOffsetsBase, u.rnglistsBase = parts.strOffsets, parts.rnglists
	if u.version >= 5 { // each table has a header, which starts with a length
		lengthSize := uint64(2*u.offsetSize - 4)
		u.rangesBase = parts.rnglists
		u.strOffsetsBase += lengthSize + 4
		u.rnglistsBase += lengthSize + 8
	}
	return true
}
