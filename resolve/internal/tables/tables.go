// Package tables copies out of a binary its symbols, Go tables and unwind tables, so that the file can be closed, and
// names addresses with them.
package tables

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"strings"

	"github.com/proffs/proffs/resolve/internal/arch"
	"github.com/proffs/proffs/resolve/internal/cfi"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/sframe"
	"github.com/proffs/proffs/resolve/internal/shapes"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/spill"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// DWARFSource says where an image's DWARF is.
type DWARFSource uint8

// The sources.
const (
	NoDWARF DWARFSource = iota
	OwnDWARF
	SeparateDWARF
)

// Tables is what naming and unwinding need of a binary. It is immutable, though it may move to disk.
type Tables struct {
	Content  elffile.Content
	Target   debugfile.Target // what its debug file must match
	Segments []elf.ProgHeader // the executable ones, with their offsets in the mapped file

	// Each of these three may be nil.
	Symbols *symtab.Table
	Go      *gotab.Table
	Unwind  *cfi.Table

	Shapes *shapes.Reader // reads the code, where those do not say enough

	DWARF        DWARFSource
	LargeDWARF   bool
	HasDebugFile bool
	DebugStamp   elffile.Stamp

	Arch      *arch.Arch // nil for 32-bit Arm, which is not unwound
	functions *functionCache

	arrays, debugArrays *spill.Set // of the tables above, and of debugSymbols

	version string // see elffile.File.Version
	damage  error  // why there are no symbols

	nativeImage bool // GraalVM has compiled it from Java

	unwindDamage error         // why some code has no unwind rule
	debugLeftOut error         // why a debug file that was found is not used
	debugSymbols *symtab.Table // those of a debug file that came after the binary was gone; may be nil
}

// Address turns a file offset into the address that symbols use. The two differ by segment, notably with lld.
func (t *Tables) Address(offset uint64) (uint64, bool) {
	for _, s := range t.Segments {
		if offset >= s.Off && offset-s.Off < s.Filesz {
			return s.Vaddr + offset - s.Off, true
		}
	}
	return 0, false
}

// Symbol returns the ELF symbol that covers an address.
func (t *Tables) Symbol(address uint64) (symtab.Symbol, bool) {
	for _, table := range []*symtab.Table{t.debugSymbols, t.Symbols} {
		if table == nil {
			continue
		}
		if symbol, ok := table.Lookup(address); ok {
			return symbol, true
		}
	}
	return symtab.Symbol{}, false
}

// Describe names a file offset, and says how to unwind from it. For code that merely has no symbol it gives no
// hint; WhyUnnamed does. It may block if the tables are OnDisk.
func (t *Tables) Describe(path string, offset uint64) (*sites.Place, steps.Steps) {
	place, leave := t.describe(path, offset)
	if err := cmp.Or(t.arrays.Err(), t.debugArrays.Err()); err != nil {
		place.Frames, place.Function, leave = sites.UnknownFrames(), nil, steps.Steps{}
		place.Hint = fmt.Sprintf("the tables of %s could not be read back from disk (%v); restart proffs with TMPDIR set to a sound one", place.Image, err)
	}
	return place, leave
}

func (t *Tables) describe(path string, offset uint64) (*sites.Place, steps.Steps) {
	path = t.imageName(path)
	place := &sites.Place{Image: path, BuildID: t.version, Digest: uint64(t.Content.Digest), Tier: sites.Native}
	address, inCode := t.Address(offset)
	if !inCode {
		place.Frames, place.Hint = sites.UnknownFrames(), path+" ran code outside its code segments"
		return place, steps.Steps{Appended: true}
	}
	place.Address = address
	if t.Go != nil {
		if function, ok := t.Go.Lookup(address); ok {
			for _, f := range function.Frames {
				place.Frames = append(place.Frames, sites.Frame{Method: f.Function, File: f.File, Line: f.Line})
			}
			place.Function = goFunctionInfo(function)
			return place, steps.Go(t.Arch, function)
		}
	}
	symbol, named := t.Symbol(address)
	if !named {
		symbol, named = t.trampolineAfter(address)
	}
	function := symbol
	if !named {
		function = t.Unnamed(address)
	}
	place.Frames, place.Function = t.functions.describe(function)
	if place.Hint = t.WhyNoRule(path, address); place.Hint != "" && !named {
		place.Hint += "; also, " + t.WhyUnnamed(path)
	}
	if t.Arch == nil {
		return place, steps.Steps{Unsupported: true}
	}
	return place, steps.Native(t.Arch, t.Unwind, address, symbol)
}

// WhyNoRule returns "" unless an address has no unwind rule, and the tables that might hold it could not be used.
func (t *Tables) WhyNoRule(path string, address uint64) string {
	if t.Arch == nil {
		return t.imageName(path) + " is 32-bit Arm code, which proffs does not unwind, so its stacks are [truncated]; build it for arm64"
	} else if t.unwindDamage == nil {
		return ""
	}
	if t.Unwind != nil {
		if _, ok := t.Unwind.Rule(address); ok {
			return ""
		}
	}
	path = t.imageName(path)
	if errors.Is(t.unwindDamage, cfi.ErrOverShare) {
		return fmt.Sprintf("%s has unwind rules that are not read (%v), so its stacks may be [truncated]; "+
			"start proffs with more memory", path, t.unwindDamage)
	}
	if errors.Is(t.unwindDamage, sframe.ErrUnsupported) || errors.Is(t.unwindDamage, cfi.ErrTooLarge) {
		return fmt.Sprintf("%s has unwind rules that are not read (%v), so its stacks may be [truncated]; "+
			"build it with frame pointers", path, t.unwindDamage)
	}
	return fmt.Sprintf("%s has damaged unwind rules (%v), so its stacks may be [truncated]; "+
		"rebuild or reinstall that file", path, t.unwindDamage)
}

// imageName is the file's path, followed in an archive by the member's.
func (t *Tables) imageName(path string) string { return path + t.Content.Member.Suffix }

// HasDamagedDebugFile reports whether a sound copy of the debug file would give more names.
func (t *Tables) HasDamagedDebugFile() bool {
	return t.HasDebugFile && t.Symbols != nil && t.Symbols.Skipped() != nil
}

// WhyUnnamed explains why some code has no symbol, and what would give it one.
func (t *Tables) WhyUnnamed(path string) string {
	path = t.imageName(path)
	switch {
	case t.debugLeftOut != nil:
		return fmt.Sprintf("%s has a debug file that is not used: %v", path, t.debugLeftOut)
	case errors.Is(t.damage, symtab.ErrTooLarge):
		return fmt.Sprintf("%s has more symbols than proffs reads (%v)", path, t.damage)
	case t.Symbols == nil:
		return fmt.Sprintf("%s has damaged symbols (%v); reinstall it, and start the program again", path, t.damage)
	case errors.Is(t.Symbols.Skipped(), symtab.ErrTooLarge):
		return fmt.Sprintf("%s has more debug symbols than proffs reads (%v)", path, t.Symbols.Skipped())
	case t.HasDamagedDebugFile():
		return fmt.Sprintf("%s has a damaged debug file (%v); reinstall that", path, t.Symbols.Skipped())
	case t.Symbols.Skipped() != nil:
		return fmt.Sprintf("%s has damaged symbols (%v); reinstall it, and start the program again", path, t.Symbols.Skipped())
	case t.HasDebugFile && t.Symbols.Stripped():
		return path + " is stripped, and its debug file has no symbol for some of its code"
	case t.nativeImage && !t.HasDebugFile:
		return path + " is a GraalVM native image with no symbols for its Java methods; build it with native-image -g, " +
			"and keep the .debug file beside it"
	case path == procmaps.VDSO:
		return "the vdso names only its entry points; the kernel's debug package has the rest"
	case t.Symbols.Stripped() && t.Content.BuildID != "":
		return fmt.Sprintf("%s is stripped; install its debug file (a -dbgsym or -debuginfo package, build id %s) "+
			"where the program's user may read it, or set debug_dirs or DEBUGINFOD_URLS; if it is your own, run it unstripped",
			path, t.Content.BuildID)
	case t.Symbols.Stripped():
		return path + " is stripped and has no build id to find a debug file by; run an unstripped copy"
	}
	return path + " has code that no symbol covers"
}

// trampolineAfter returns the function that starts at the next byte, if it is one that is returned to without having
// made a call. A return address is looked up one byte early, which for these is outside the function.
func (t *Tables) trampolineAfter(address uint64) (symtab.Symbol, bool) {
	next, ok := t.Symbol(address + 1)
	if ok && (next.Name == "__restore_rt" || strings.HasSuffix(next.Name, "_sigreturn") || steps.IsContextRoot(next.Name)) {
		return next, true
	}
	return symtab.Symbol{}, false
}
