package images

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/tables"
)

var errPanicked = errors.New("reading it failed through a fault in proffs; please report it, with the file log")

// Image is a mapped file, and the sites that have been seen in it. Any goroutine may use it.
type Image struct {
	id       elffile.Identity
	memfd    bool // it is a memfd with no build id, so it may be a JIT's buffer
	registry *sites.Registry
	log      *slog.Logger

	// canonical, if set, is an earlier image of the same file, whose tables and sites serve for this one. So a file
	// has one set of sites however many identities it was mapped under.
	canonical atomic.Pointer[Image]
	private   atomic.Pointer[privateUse] // nil unless the file that was read is trusted for one mapping only
	lastUser  atomic.Pointer[foreign.User]

	mu             sync.Mutex // guards the rest
	tables         *tables.Tables
	failure        error // why there are no tables
	sites          sites.Table
	used           bool // since lastUsed
	lastUsed       time.Time
	mapper         elffile.Mapper // through which the file was last looked for
	triedAt        time.Time
	loading        chan struct{} // non-nil during a load, and closed after it
	withoutLines   []*sites.Site // those not yet looked up in DWARF
	withoutInlines []*sites.Site // those whose .dwo file could not be used
	unnamed        bool          // some site has no name
	hint           string        // the tables' WhyUnnamed, which most sites of a stripped file share; "" until needed
	panicked       bool          // in a lookup in the tables
}

// privateUse keeps an image to the mapping that it was read through. Anyone can copy a build id, and in a namespace
// of their own put the copy at any path, so every other mapping has its file opened afresh.
type privateUse struct {
	mappedAt jit.Time

	mu     sync.Mutex          // guards others
	others map[jit.Time]*Image // for the mappings that were given the image before it became private
}

// Path returns the path that the file was mapped under.
func (im *Image) Path() string { return im.id.Path }

// MayBeGenerated reports whether only the file's contents can tell if it is a program or a JIT's buffer.
func (im *Image) MayBeGenerated() bool { return im.memfd }

// Generated reports whether the file has turned out to be a JIT's buffer.
func (im *Image) Generated() bool {
	if !im.memfd {
		return false
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.failure != nil && !elffile.IsTransient(im.failure)
}

// Open opens the file. It blocks.
func (im *Image) Open(m elffile.Mapper) (*elffile.File, error) {
	return elffile.Open(im.id, m, &im.lastUser)
}

// ForMapping returns the image that names the mapping made at that time, which is im unless that is private.
func (im *Image) ForMapping(at jit.Time) *Image {
	if p := im.private.Load(); p != nil && p.mappedAt != at {
		return p.other(im, at)
	}
	return im
}

func (p *privateUse) other(im *Image, at jit.Time) *Image {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.others[at] == nil {
		p.others[at] = &Image{id: im.id, memfd: im.memfd, registry: im.registry, log: im.log}
	}
	return p.others[at]
}

// Tables returns nil unless the image, or its canonical one, is loaded.
func (im *Image) Tables() *tables.Tables { return cmp.Or(im.canonical.Load(), im).Status().Tables }

// Status is an image at one moment.
type Status struct {
	Tables       *tables.Tables // nil unless it is loaded
	Mapper       elffile.Mapper // the best process to open it through
	WithoutLines int            // sites not yet looked up in DWARF
	Unnamed      bool           // some site has no name
	used         bool
	lastUsed     time.Time
}

// Status returns the image's state.
func (im *Image) Status() Status {
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.lockedStatus()
}

func (im *Image) lockedStatus() Status {
	return Status{im.tables, im.mapper, len(im.withoutLines), im.unnamed, im.used, im.lastUsed}
}

// LacksDebugFile reports whether a debug file would add names or, if forLines is set, source lines.
func (s Status) LacksDebugFile(forLines bool) bool {
	t := s.Tables
	if t == nil || t.HasDebugFile || t.DWARF != tables.NoDWARF {
		return false
	}
	return s.Unnamed || forLines && t.Go == nil
}

// TakeWithoutLines hands over the sites that have not been looked up in DWARF, and the tables that named them.
func (im *Image) TakeWithoutLines() ([]*sites.Site, *tables.Tables) {
	im.mu.Lock()
	defer im.mu.Unlock()
	taken := im.withoutLines
	im.withoutLines = nil
	return taken, im.tables
}

// ReturnWithoutLines undoes TakeWithoutLines, unless the image has other tables by now.
func (im *Image) ReturnWithoutLines(taken []*sites.Site, t *tables.Tables) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.tables == t {
		im.withoutLines = append(im.withoutLines, taken...)
	}
}

// KeepWithoutInlines remembers taken sites whose .dwo file could not be used, unless the image has other tables by now.
func (im *Image) KeepWithoutInlines(taken []*sites.Site, t *tables.Tables) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.tables == t {
		im.withoutInlines = append(im.withoutInlines, taken...)
	}
}

// RetryWithoutInlines makes those sites count as not yet looked up, and reports whether there were any.
func (im *Image) RetryWithoutInlines() bool {
	im.mu.Lock()
	defer im.mu.Unlock()
	retried := len(im.withoutInlines) > 0
	im.withoutLines, im.withoutInlines = append(im.withoutLines, im.withoutInlines...), nil
	return retried
}

// loadedSite returns nil unless the image, or its canonical one, has its tables.
func (im *Image) loadedSite(offset uint64, m *elffile.Mapper) *sites.Site {
	if canonical := im.canonical.Load(); canonical != nil {
		im = canonical
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.tables == nil {
		return nil
	}
	return im.lockedSite(offset, m)
}

func (im *Image) lockedSite(offset uint64, m *elffile.Mapper) *sites.Site {
	im.used = true
	site := im.sites.Get(offset)
	if site == nil {
		site = im.registry.New(im.describe(offset))
		im.remember(offset, site)
		im.mapper = *m
	}
	return site
}

// describe names an offset. A panic in a table costs the names of this file only. im.mu is held.
func (im *Image) describe(offset uint64) (place *sites.Place, leave steps.Steps) {
	path := im.id.Path
	switch {
	case im.panicked:
		return unreadPlace(im.id, errPanicked), steps.Steps{}
	case im.tables == nil:
		return unreadPlace(im.id, im.failure), steps.Steps{}
	}
	defer panics.Recover(im.log, path, func() {
		im.panicked, place, leave = true, unreadPlace(im.id, errPanicked), steps.Steps{}
	})
	place, leave = im.tables.Describe(path, offset)
	if sites.Unnamed(place) && place.Hint == "" {
		if im.hint == "" {
			im.hint = im.tables.WhyUnnamed(path)
		}
		place.Hint = im.hint
	}
	return place, leave
}

// unreadPlace stands for an address in a file that has failed or, if failure is nil, is still being read.
func unreadPlace(id elffile.Identity, failure error) *sites.Place {
	hint := fmt.Sprintf("%s is still being read; its names will follow", id.Path)
	if failure != nil {
		hint = fmt.Sprintf("%s gives no names: %v", id.Path, failure)
	}
	return &sites.Place{Image: id.Path, BuildID: id.BuildID, Tier: sites.Native, Frames: sites.UnknownFrames(), Hint: hint}
}

func (im *Image) remember(offset uint64, site *sites.Site) {
	im.sites.Put(offset, site)
	place := site.Place()
	im.unnamed = im.unnamed || sites.Unnamed(place)
	if im.tables != nil && im.tables.DWARF != tables.NoDWARF && place.Frames[0].File == "" {
		im.withoutLines = append(im.withoutLines, site)
	}
}

// install ends a load with new tables, or the reason that there are none, and renames the sites made before.
func (im *Image) install(t *tables.Tables, failure error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.loading = nil
	if failure != nil && im.failure != nil && failure.Error() == im.failure.Error() {
		return
	}
	im.tables, im.failure, im.withoutLines, im.unnamed, im.hint = t, failure, nil, false, ""
	im.withoutInlines = nil
	var renamed []*sites.Site
	var places []*sites.Place
	for offset, old := range im.sites.All() {
		place, leave := im.describe(offset)
		im.remember(offset, sites.Successor(old, place, leave))
		renamed, places = append(renamed, old), append(places, place)
	}
	im.registry.Rename(renamed, places)
}
