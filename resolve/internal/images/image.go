package images

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/rights"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/tables"
)

var errPanicked = errors.New("reading it failed through a fault in proffs; please report it, with the file log")

// Image is one mapping of a file, and the sites that have been seen in it. Any goroutine may use it.
type Image struct {
	id       elffile.Identity
	memfd    bool // it is a memfd, so it may be a JIT's buffer
	cache    *Cache
	audience *rights.Audience // of its sites

	// canonical, if set, is an earlier image of the same bytes, whose tables and sites serve for this one. So a file
	// has one set of sites however often it is mapped.
	canonical atomic.Pointer[Image]
	content   atomic.Pointer[elffile.Content] // nil until the file has been read, and then never changed
	panicked  atomic.Bool                     // in a lookup in the tables

	mu             sync.Mutex // guards the rest
	tables         *tables.Tables
	failure        error // why there are no tables
	sites          sites.Table
	used           bool // since lastUsed
	lastUsed       time.Time
	mapper         elffile.Mapper // through which the file was last looked for
	triedAt        time.Time
	loading        chan struct{}     // non-nil during a load, and closed after it
	withoutLines   []*sites.Site     // those not yet looked up in DWARF
	withoutInlines []*sites.Site     // those whose .dwo file could not be used
	unnamed        bool              // some site has no name
	hint           string            // the tables' WhyUnnamed, which most sites of a stripped file share; "" until needed
	passedOver     *sites.Site       // stands for all new addresses in the mode InMemory; nil until needed
	byUser         map[uint32]*Image // for the users whom its audience, or the canonical image's, excludes
}

// Path returns the path that the file was mapped under.
func (im *Image) Path() string { return im.id.Path }

// Generated reports whether the file has turned out to be a JIT's buffer.
func (im *Image) Generated() bool {
	if !im.memfd {
		return false
	}
	// .NET writes to its buffer all the time, so a read of it may fail as that of a file being rewritten, which is transient.
	if strings.HasPrefix(im.id.Path, "/memfd:doublemapper") {
		return true
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.failure != nil && !elffile.IsTransient(im.failure)
}

// Open opens the file. It blocks.
func (im *Image) Open(m elffile.Mapper) (b *elffile.File, err error) {
	if content := im.content.Load(); content != nil {
		b, err = im.cache.hasher.Reopen(im.id.FileID, *content, m)
	} else {
		b, err = elffile.Open(im.id, m)
	}
	if err == nil {
		b.Access = im.audience.Access(m.User, b.Root, b.Content.Owner)
	}
	return b, err
}

// AccessWithoutFile returns the means to open the files that a binary names, once it is gone.
func (im *Image) AccessWithoutFile(m elffile.Mapper, t *tables.Tables) debugfile.Access {
	return im.audience.Access(m.User, "", t.Content.Owner)
}

// For returns the image that names the mapping for a process, which is im unless its names are another user's.
func (im *Image) For(p *rights.Process) *Image {
	if !cmp.Or(im.canonical.Load(), im).audience.Excludes(p) {
		return im
	}
	user := p.User()
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.byUser[user.UID] == nil {
		if im.byUser == nil {
			im.byUser = map[uint32]*Image{}
		}
		im.byUser[user.UID] = im.cache.newImage(im.id, rights.Only(user))
	}
	return im.byUser[user.UID]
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
	if t != nil && s.Unnamed && t.HasDamagedDebugFile() {
		return true
	}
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

// loadedSite returns no holder unless the image, or its canonical one, has its tables; the holder is whichever has. If
// the site is new and the tables are on disk, NoWait gets none, and InMemory one with no name.
func (im *Image) loadedSite(offset uint64, m *elffile.Mapper, mode WaitMode) (site *sites.Site, holder *Image) {
	im = cmp.Or(im.canonical.Load(), im)
	im.mu.Lock()
	defer im.mu.Unlock()
	for im.tables != nil {
		im.used = true
		t := im.tables
		if site = im.sites.Get(offset); site != nil {
			return site, im
		}
		im.mu.Unlock()
		var found description
		if mode == NoWait || mode == InMemory {
			t.WhileInMemory(func() { found = im.describe(t, nil, offset) })
		} else {
			found = im.describe(t, nil, offset)
		}
		im.mu.Lock()
		if found.place == nil && mode == NoWait {
			return nil, im
		} else if found.place == nil {
			return im.passedOverSite(), im
		}
		if im.tables == t && im.sites.Get(offset) == nil {
			im.mapper = *m
			return im.newSite(offset, found), im
		}
	}
	return nil, nil
}

// passedOverSite is not kept under an offset, so that the next sample there gets the name. im.mu is held.
func (im *Image) passedOverSite() *sites.Site {
	if im.passedOver == nil {
		place := unreadPlace(im.id, nil)
		place.Hint = fmt.Sprintf("the tables of %s are on disk, and some samples could not wait for them; raise the setting memory", im.id.Path)
		im.passedOver = im.cache.registry.New(place, steps.Steps{})
	}
	return im.passedOver
}

// unreadSite returns nil if the image has been loaded after all.
func (im *Image) unreadSite(offset uint64) *sites.Site {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.canonical.Load() != nil || im.tables != nil {
		return nil
	}
	im.used = true
	if site := im.sites.Get(offset); site != nil {
		return site
	}
	return im.newSite(offset, im.describe(nil, im.failure, offset))
}

// description is what a site is made of.
type description struct {
	place *sites.Place
	leave steps.Steps
}

// describe names an offset, and may block if t is on disk. A panic in a table costs the names of this file only.
func (im *Image) describe(t *tables.Tables, failure error, offset uint64) (found description) {
	switch {
	case im.panicked.Load():
		return description{place: unreadPlace(im.id, errPanicked)}
	case t == nil:
		return description{place: unreadPlace(im.id, failure)}
	}
	defer panics.Recover(im.cache.log, im.id.Path, func() {
		im.panicked.Store(true)
		found = description{place: unreadPlace(im.id, errPanicked)}
	})
	found.place, found.leave = t.Describe(im.id.Path, offset)
	return found
}

// describeFor describes by other tables the sites that an install asks for, until it asks for no more. So no lock is held
// while the disk is read.
func (im *Image) describeFor(t *tables.Tables, install func(described map[uint64]description) (missing []uint64)) {
	described := map[uint64]description{}
	for missing := install(described); len(missing) > 0; missing = install(described) {
		for _, offset := range missing {
			described[offset] = im.describe(t, nil, offset)
		}
	}
}

// newSite is called with im.mu held, as are hinted and remember.
func (im *Image) newSite(offset uint64, found description) *sites.Site {
	site := im.cache.registry.New(im.hinted(found.place), found.leave)
	im.remember(offset, site)
	return site
}

func (im *Image) hinted(place *sites.Place) *sites.Place {
	if sites.Unnamed(place) && place.Hint == "" {
		if im.hint == "" {
			im.hint = im.tables.WhyUnnamed(im.id.Path)
		}
		place.Hint = im.hint
	}
	return place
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

// link makes a loaded image of the same bytes im's canonical one. It refuses if im has sites of its own, which need
// renaming, or a load that the caller is not about to end.
func (im *Image) link(canonical *Image, endsLoad bool) bool {
	t := canonical.Status().Tables
	im.mu.Lock()
	defer im.mu.Unlock()
	if t == nil || canonical == im || im.tables != nil || im.sites.Len() > 0 || im.loading != nil && !endsLoad {
		return false
	}
	im.content.CompareAndSwap(nil, canonical.content.Load())
	im.canonical.Store(canonical)
	im.loading, im.failure = nil, nil
	return true
}

// install ends a load with new tables, or the reason that there are none, and renames the sites made before.
// With tables it does nothing but return the offsets that described lacks, if there are any; see describeFor.
func (im *Image) install(t *tables.Tables, failure error, described map[uint64]description) (missing []uint64) {
	im.mu.Lock()
	defer im.mu.Unlock()
	for offset := range im.sites.All() {
		if _, ok := described[offset]; !ok && t != nil {
			missing = append(missing, offset)
		}
	}
	if len(missing) > 0 {
		return missing
	}
	im.loading = nil
	if failure != nil && im.failure != nil && failure.Error() == im.failure.Error() {
		return nil
	}
	im.canonical.Store(nil) // an image that had both could never load again
	if t != nil {
		im.content.CompareAndSwap(nil, new(t.Content))
	}
	im.tables, im.failure, im.withoutLines, im.unnamed, im.hint = t, failure, nil, false, ""
	im.withoutInlines = nil
	var renamed []*sites.Site
	var places []*sites.Place
	for offset, old := range im.sites.All() {
		found, ok := described[offset]
		if !ok {
			found = im.describe(nil, failure, offset)
		}
		im.remember(offset, sites.Successor(old, im.hinted(found.place), found.leave))
		renamed, places = append(renamed, old), append(places, found.place)
	}
	im.cache.registry.Rename(renamed, places)
	return nil
}
