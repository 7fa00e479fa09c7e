// Package listing gives the source text and the instructions of sampled code, with one reader's rights.
package listing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/debuginfod"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/sites"
)

// How long a listing waits for DWARF and for debuginfod, which it can do without.
const (
	dwarfTimeout  = time.Second
	serverTimeout = 3 * time.Second
)

// Opener opens regular files with one user's rights.
type Opener interface {
	Open(path string) (*os.File, error)
	// OpenThrough opens what a link in /proc/PID leads to or, if path is not "", that path with the link as its root.
	OpenThrough(pid int32, link, path string) (*os.File, error)
}

// Lister finds the binaries and sources of sampled code, for one reader. It needs no Resolver.
type Lister struct {
	Opener    Opener
	DebugDirs []string
	Fetch     bool // debuginfod may be asked
}

// Build is the code of one image as it was sampled.
type Build struct {
	Image, ID string    // as in a Place
	Digest    uint64    // the same; if it is 0, any file with that ID is taken for the build
	PIDs      []int32   // processes that ran it and are still running
	Started   time.Time // of the first process that ran it; zero if not known
}

// Listing reads the text and the instructions of one build. Its methods block, and are for one goroutine at a time.
type Listing struct {
	locator debuginfo.Locator
	lister  Lister
	build   Build
	binary  *elffile.File // nil if it was not found
	missing error         // why not
	// path and member are the parts of the image's name. There is a member only in an archive.
	path, member string

	debug    *elffile.File
	searched bool
	// What has failed once is not waited for again.
	serversFailed, dwarfFailed error
}

// Open looks for a build's binary. Without one, the Listing can still give sources.
func (s Lister) Open(build Build) *Listing {
	l := &Listing{locator: debuginfo.NewLocator(s.DebugDirs), lister: s, build: build}
	l.binary, l.missing = l.findBinary()
	return l
}

// Close closes its files.
func (l *Listing) Close() {
	l.binary.Close()
	l.debug.Close()
}

func (l *Listing) findBinary() (*elffile.File, error) {
	image := l.build.Image
	switch {
	case image == sites.KernelImage:
		return nil, errors.New("proffs does not read the kernel's code, and keeps no addresses in it; perf annotate does")
	case image == sites.JITImage, image == sites.AnonImage:
		return nil, errors.New("JIT code is in no file, and proffs keeps no copy of it; the file source has the lines that the runtime gives")
	case image == procmaps.VDSO:
		b, err := elffile.OpenVDSO()
		if err == nil && b.Version() != l.build.ID {
			return nil, errors.New("the vdso that was sampled belongs to another kernel than this one, or to a 32-bit program")
		}
		if err == nil {
			b.Access.System = l.lister.Opener.Open
		}
		return b, err
	case !strings.HasPrefix(image, "/") || l.build.ID == "":
		return nil, fmt.Errorf("%s could not be read when it was sampled, so its addresses are not known", image)
	}
	b, failure := l.findAt(image, "")
	if at := memberPattern.FindStringIndex(image); b == nil && at != nil {
		b, failure = l.findAt(image[:at[0]], image[at[0]:])
	}
	if b == nil {
		return nil, fmt.Errorf("%w; put the build that was sampled (%s) there, or read this while it runs", failure, l.build.ID)
	}
	opener := l.lister.Opener
	b.Access = debugfile.Access{System: opener.Open, Outside: opener.Open, Owner: b.Content.Owner}
	if len(l.build.PIDs) > 0 {
		b.Access.Inside = func(path string) (*os.File, error) { return opener.OpenThrough(l.build.PIDs[0], "root", path) }
	}
	return b, nil
}

// memberPattern finds where an archive's path ends in an image's name. See embedded.Member.
var memberPattern = regexp.MustCompile(`!/|!0x[0-9a-f]+$`)

func (l *Listing) findAt(path, member string) (*elffile.File, error) {
	l.path, l.member = path, member
	b, failure := l.check(l.lister.Opener.Open(path))
	for _, pid := range l.build.PIDs {
		if b == nil {
			b = l.findThrough(pid)
		}
	}
	return b, failure
}

// findThrough asks a process for a binary that is in its container, or has been deleted or replaced.
func (l *Listing) findThrough(pid int32) *elffile.File {
	opener := l.lister.Opener
	if b, err := l.check(opener.OpenThrough(pid, "root", l.path)); err == nil {
		return b
	}
	links := []string{"exe"}
	maps, _ := procmaps.Read(jit.PID(pid)) // it may have exited
	for _, m := range maps {
		if procmaps.TrimDeleted(m.Path) == l.path {
			links = append(links, fmt.Sprintf("map_files/%x-%x", m.Start, m.End))
		}
	}
	const maxLinks = 8
	for _, link := range links[:min(len(links), maxLinks)] {
		if b, err := l.check(opener.OpenThrough(pid, link, "")); err == nil {
			return b
		}
	}
	return nil
}

// check takes the result of an open, and keeps the file only if it is the build that was sampled.
func (l *Listing) check(file *os.File, err error) (*elffile.File, error) {
	if err != nil {
		return nil, err
	}
	if b := elffile.ParseBuild(file, l.member, l.build.ID, elffile.Digest(l.build.Digest)); b != nil {
		return b, nil
	}
	return nil, fmt.Errorf("%s has been rebuilt or replaced since it was sampled", l.build.Image)
}

// debugFile returns the binary's separate debug file, or nil if it needs none or none is found.
func (l *Listing) debugFile(ctx context.Context) *elffile.File {
	if l.searched || l.binary == nil || lines.Has(l.binary.File) {
		return l.debug
	}
	l.searched = true
	want, access := debuginfo.TargetOf(l.binary), l.binary.Access
	l.debug = l.locator.Find(want, l.path, access)
	if l.debug == nil && l.mayFetch() {
		file, err := l.askServers(ctx, func(ctx context.Context) (*os.File, error) { return l.locator.Servers.Debuginfo(ctx, want.BuildID) })
		if err == nil { // else the listing shows that it has no lines
			l.debug = elffile.Parse(file)
		}
		switch {
		case l.debug == nil:
		case want.Fits(l.debug.File):
			l.debug.Access = access
		default:
			l.debug.Close()
			l.debug, l.serversFailed = nil, errors.New("what it has for that build id belongs to other code")
		}
	}
	return l.debug
}

func (l *Listing) mayFetch() bool {
	return l.lister.Fetch && l.locator.Servers != nil && l.build.ID != "" && !strings.HasPrefix(l.build.ID, elffile.HashPrefix)
}

func (l *Listing) askServers(ctx context.Context, ask func(context.Context) (*os.File, error)) (*os.File, error) {
	if l.serversFailed != nil {
		return nil, l.serversFailed
	}
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	file, err := ask(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer came within %v", serverTimeout)
	}
	if !errors.Is(err, debuginfod.ErrNotFound) {
		l.serversFailed = err
	}
	return file, err
}

// readDWARF calls read with the file that holds the build's DWARF, if there is one.
func (l *Listing) readDWARF(ctx context.Context, read func(context.Context, lines.Options, *elffile.File) error) error {
	source := l.debugFile(ctx)
	if source == nil {
		source = l.binary
	}
	if source == nil || !lines.Has(source.File) || l.dwarfFailed != nil {
		return l.dwarfFailed
	}
	options, release := l.locator.LookupOptions(source, l.path, nil)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, dwarfTimeout)
	defer cancel()
	if l.dwarfFailed = read(ctx, options, source); errors.Is(l.dwarfFailed, context.DeadlineExceeded) {
		l.dwarfFailed = fmt.Errorf("its debug information takes over %v to read", dwarfTimeout)
	}
	return l.dwarfFailed
}
