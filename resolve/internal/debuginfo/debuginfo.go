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
	// MaxBatch bounds the addresses of one DWARF lookup, and with them its memory. Each is a pass over the file.
	MaxBatch = 10_000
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

// Find returns a elffile.File's separate debug file, or nil. If b is nil, as when it is gone, only the build id is used.
func (l Locator) Find(b *elffile.File, path, buildID string) *elffile.File {
	var file *os.File
	var found bool
	if b != nil {
		file, found = l.finder.Find(b.File, path, b.Access)
	} else {
		file, found = l.finder.FindByID(buildID)
	}
	var debug *elffile.File
	if found {
		debug = elffile.Parse(file)
	} else {
		debug = l.cached(buildID)
	}
	if debug != nil && b != nil {
		debug.Access = b.Access
	}
	return debug
}

func (l Locator) cached(buildID string) *elffile.File {
	if l.Servers == nil {
		return nil
	}
	file, found := l.Servers.Cached(buildID)
	if !found {
		return nil
	}
	return elffile.Parse(file)
}

// findAltFile returns the file into which dwz moved part of a debug file, or nil.
func (l Locator) findAltFile(debug *elffile.File) *elffile.File {
	link, needed := lines.AltLink(debug.File)
	file, isFile := debug.Closer.(*os.File)
	if !needed || !isFile {
		return nil
	}
	path := link.Path
	if own, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())); err == nil && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(own), path)
	}
	if file, found := l.finder.FindNamed(path, debug.Access, link.Matches); found {
		return elffile.Parse(file)
	}
	return l.cached(link.ID)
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

// FindSoon is Find, but returns nil if the search hangs.
func (l Locator) FindSoon(b *elffile.File, path string) *elffile.File {
	find := func() (*elffile.File, error) { return l.Find(b, path, b.Content.BuildID), nil }
	debug, _ := foreign.Within(searchTimeout, find, (*elffile.File).Close)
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
