// Package debuginfo finds the files that hold a binary's DWARF: its separate debug file, that one's dwz file, and
// the .dwo or .dwp files of split DWARF.
package debuginfo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/debuginfod"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	// largeDWARF is the size, inflated, from which files are read one at a time.
	largeDWARF = 32 << 20
	// searchTimeout is how long a binary's own names wait for the search for its debug file.
	searchTimeout = 2 * time.Second
)

// Locator finds debug files on this machine. It never uses the network.
type Locator struct {
	finder  debugfile.Finder
	Servers *debuginfod.Client // whose cache it searches; nil unless the environment names some
}

// NewLocator returns a Locator that searches dirs, beside /usr/lib/debug.
func NewLocator(dirs []string) Locator {
	return Locator{debugfile.Finder{Dirs: dirs}, debuginfod.FromEnvironment()}
}

// TargetOf returns what a binary's debug file must match.
func TargetOf(b *elffile.File) debugfile.Target {
	if b.Info == nil { // the vdso
		return debugfile.TargetOf(b.File).IgnoringCode()
	}
	return debugfile.TargetOf(b.File)
}

// Find returns the separate debug file of the binary at a path, or nil. The binary may be gone.
func (l Locator) Find(want debugfile.Target, path string, access debugfile.Access) *elffile.File {
	if file, found := l.finder.Find(want, path, access); found {
		return parse(file, access)
	}
	debug := l.cached(want.BuildID, access)
	if debug != nil && !want.Fits(debug.File) {
		debug.Close()
		return nil
	}
	return debug
}

func parse(file *os.File, access debugfile.Access) *elffile.File {
	debug := elffile.Parse(file)
	if debug != nil {
		debug.Access = access
	}
	return debug
}

// cached returns a file of debuginfod's cache, if the user could read it there or ask a server for it.
func (l Locator) cached(buildID string, access debugfile.Access) *elffile.File {
	if l.Servers == nil || access.System == nil {
		return nil
	}
	file, found := l.Servers.Cached(buildID)
	if !found {
		return nil
	}
	if !l.Servers.IsPublic(buildID) {
		theirs, err := access.System(file.Name())
		if err != nil {
			file.Close()
			return nil
		}
		theirs.Close()
	}
	return parse(file, access)
}

// findAltFile returns the file into which dwz moved part of a debug file, or nil.
func (l Locator) findAltFile(debug *elffile.File) *elffile.File {
	link, needed := lines.AltLink(debug.File)
	file := debug.OSFile()
	if !needed || file == nil {
		return nil
	}
	path := link.Path
	if own, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())); err == nil && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(own), path)
	}
	if file, found := l.finder.FindNamed(path, debug.Access, link.Matches); found {
		return elffile.Parse(file)
	}
	return l.cached(link.ID, debug.Access)
}

// HasLargeDWARF reports whether reading a file's DWARF takes much time and memory.
func HasLargeDWARF(b *elffile.File) bool {
	var size uint64
	for _, section := range b.Sections {
		if strings.HasPrefix(section.Name, ".debug_") || strings.HasPrefix(section.Name, ".zdebug_") {
			size += min(section.Size, largeDWARF)
		}
	}
	return size >= largeDWARF
}

// FindSoon is Find for a binary that is being loaded, and returns nil if it has DWARF of its own or the search hangs.
// It also tries the dwz file, so that if that is closed to some users, no two come to share names before it is known.
func (l Locator) FindSoon(b *elffile.File, want debugfile.Target, path string) *elffile.File {
	own := lines.Has(b.File)
	if _, needsAlt := lines.AltLink(b.File); own && !needsAlt {
		return nil
	}
	debug, _ := foreign.Within(searchTimeout, func() (debug *elffile.File, _ error) {
		if own {
			l.findAltFile(b).Close()
		} else if debug = l.Find(want, path, b.Access); debug != nil {
			l.findAltFile(debug).Close()
		}
		return debug, nil
	}, (*elffile.File).Close)
	return debug
}

// LookupOptions prepares to read source, which has the DWARF of the binary at path. symbol may be nil. The caller calls
// release afterwards.
func (l Locator) LookupOptions(source *elffile.File, path string, symbol func(uint64) (symtab.Symbol, bool)) (options lines.Options, release func()) {
	options.Symbol, options.Split = symbol, l.finder.SplitFiles(path, source.Access)
	alt := l.findAltFile(source)
	if alt != nil {
		options.Alt = alt.File
	}
	return options, alt.Close
}
