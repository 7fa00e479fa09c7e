// Package images is the cache of mapped files: it tells them apart, loads their tables in the background, keeps the
// sites seen in each, and evicts them.
package images

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/procmaps"
	"github.com/proffs/proffs/resolve/internal/rights"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	// LoadTimeout is how long samples wait for a file. After that they go on without it, and get its names if it comes.
	LoadTimeout = 10 * time.Second
	// RetryPause passes before a file that failed is tried again through the same process.
	RetryPause       = 5 * time.Second
	otherMapperPause = 50 * time.Millisecond // the same, through another process
)

// WaitMode says what a lookup does about something that has not been read yet.
type WaitMode uint8

// The modes.
const (
	NoWait     WaitMode = iota // fail, so that the sample is deferred
	Suspend                    // fail for a file that is being read, but wait for tables that are on disk
	Wait                       // block until it has been read
	BestEffort                 // go on without it: the frame has no name yet, and the stack ends there
	InMemory                   // BestEffort, and go on without tables that are on disk too; only for Cache.Site
)

// Cache holds the images. One lives while a mapping points to it, or while it is loaded. Any goroutine may use it.
type Cache struct {
	registry *sites.Registry
	reader   *tables.Reader
	log      *slog.Logger
	hasher   *elffile.Hasher
	loaded   loadedSet
	known    *knownFiles
	vdso     *Image

	spilling, spillFailed, spillWarned atomic.Bool
	crowded                            atomic.Bool
}

// NewCache returns an empty cache.
func NewCache(registry *sites.Registry, reader *tables.Reader, log *slog.Logger) *Cache {
	c := &Cache{
		registry: registry, reader: reader, log: log, hasher: elffile.NewHasher(), known: newKnownFiles(),
		loaded: loadedSet{images: map[*Image]struct{}{}, canonical: map[fileKey]*Image{}},
	}
	c.vdso = c.newImage(elffile.Identity{FileID: elffile.FileID{Path: procmaps.VDSO}}, new(rights.Audience))
	return c
}

// Close stops watching files, and closes that of the tables on disk.
func (c *Cache) Close() {
	c.known.close()
	c.reader.Close()
}

// Find returns the image for a mapping. It does no I/O: which file that is, is settled when a sample first needs it.
func (c *Cache) Find(id elffile.Identity) *Image {
	if id.Path == procmaps.VDSO && !id.Compat {
		return c.vdso
	}
	return c.newImage(id, new(rights.Audience))
}

func (c *Cache) newImage(id elffile.Identity, audience *rights.Audience) *Image {
	return &Image{id: id, memfd: procmaps.IsMemfd(id.Path), cache: c, audience: audience}
}

// Site returns the site at a file offset. It returns nil if something must be read first, and the mode does not wait for that.
func (c *Cache) Site(mapped *Image, offset uint64, m *elffile.Mapper, mode WaitMode) *sites.Site {
	for {
		im := mapped.For(m.User)
		site, holder := im.loadedSite(offset, m, mode)
		if holder == nil {
			if !c.awaitLoad(im, m, mode) {
				return nil
			}
			site, holder = im.loadedSite(offset, m, mode)
		}
		if holder == nil {
			if site, holder = im.unreadSite(offset), im; site == nil {
				continue
			}
		}
		if site == nil || holder.audience.Join(m.User) { // the load may have shown that its names are another user's
			return site
		}
	}
}

// awaitLoad links or loads an image, as far as the mode allows. It returns false if the lookup is to fail for now.
func (c *Cache) awaitLoad(im *Image, m *elffile.Mapper, mode WaitMode) bool {
	if known := c.known.byWatch(im.id, im.audience.Key()); known != nil && im.link(known, false) {
		return true
	}
	if loading, deadline := c.loadIfDue(im, *m); loading != nil && time.Now().Before(deadline) {
		switch mode {
		case NoWait, Suspend:
			return false
		case Wait:
			select {
			case <-loading:
			case <-time.After(time.Until(deadline)):
			}
		}
	}
	return true
}

// loadIfDue starts to read the file, unless that has just failed. It returns the load that is under way, if any, and
// the time up to which that is worth waiting for.
func (c *Cache) loadIfDue(im *Image, m elffile.Mapper) (loading <-chan struct{}, deadline time.Time) {
	im.mu.Lock()
	defer im.mu.Unlock()
	_, damaged := errors.AsType[*elffile.FormatError](im.failure)
	permanent := damaged || errors.Is(im.failure, errPanicked)
	pause := RetryPause
	if m.PID != im.mapper.PID {
		pause = otherMapperPause
	}
	justFailed := im.failure != nil && time.Since(im.triedAt) < pause
	if im.loading == nil && im.tables == nil && !permanent && !justFailed {
		c.startLoad(im, m)
	}
	return im.loading, im.triedAt.Add(LoadTimeout)
}

// Retry reads a file again if it failed for a transient reason at least pause ago, since no more samples may come to
// ask for it. It returns the retry that is under way, or nil, and when that began.
func (c *Cache) Retry(im *Image, pause time.Duration) (loading <-chan struct{}, began time.Time) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if !elffile.IsTransient(im.failure) || im.sites.Len() == 0 {
		return nil, time.Time{}
	}
	if im.loading == nil && time.Since(im.triedAt) >= pause {
		c.startLoad(im, im.mapper)
	}
	return im.loading, im.triedAt
}

// startLoad reads the file in the background. im.mu is held.
func (c *Cache) startLoad(im *Image, m elffile.Mapper) {
	im.canonical.Store(nil) // that one has been unloaded
	im.loading, im.triedAt, im.mapper = make(chan struct{}), time.Now(), m
	go func(done chan struct{}) {
		defer close(done)
		if err := c.load(im, m); err != nil {
			im.install(nil, err, nil)
			c.loaded.add(im)
		}
	}(im.loading)
}

// load gives im its tables or a canonical image, unless it fails.
func (c *Cache) load(im *Image, m elffile.Mapper) (err error) {
	defer panics.Recover(c.log, im.id.Path, func() { err = errPanicked })
	audience := im.audience.Key() // which the search for a debug file may narrow
	b, err := im.Open(m)          // before any wait, while the process is still there
	if err != nil {
		return err
	}
	defer b.Close()
	isOriginal := im.content.Load() == nil // and not a copy that stands in for it
	holder := c.known.byStamp(im.id.Path, b, audience)
	if holder == nil || !im.link(holder, true) {
		if holder, err = c.read(im, b); err != nil {
			return err
		}
	}
	if isOriginal {
		c.known.add(im.id, b, audience, holder)
		c.rescue(im.id, b, holder)
	}
	return nil
}

// read makes the tables of b, or finds those of a copy. It returns the image that has them.
func (c *Cache) read(im *Image, b *elffile.File) (holder *Image, err error) {
	if err := c.hasher.Identify(b); err != nil {
		return nil, err
	}
	t, err := c.reader.Load(b, im.id.Path)
	if err != nil {
		return nil, err
	}
	return c.loaded.settle(im, t), nil
}

// rescue names the earlier mappings of a file that were gone before it could be opened, as in a brief container.
func (c *Cache) rescue(id elffile.Identity, b *elffile.File, holder *Image) {
	t := holder.Status().Tables
	if t == nil || id.BuildID != "" || holder.audience.Key() != (rights.Key{}) {
		return
	}
	for _, im := range c.loaded.ofFile(id.FileID) {
		im.mu.Lock()
		missed := im.tables == nil && im.loading == nil && im.content.Load() == nil && b.UnchangedSince(im.id, im.mapper.RanAt)
		im.mu.Unlock()
		if missed {
			c.Install(im, t)
		}
	}
}

// Install gives an image better tables, and renames its sites. It blocks.
func (c *Cache) Install(im *Image, t *tables.Tables) {
	im.describeFor(t, func(described map[uint64]description) []uint64 { return im.install(t, nil, described) })
	c.loaded.add(im)
}

// Loaded lists the images that have been read, or have failed to be.
func (c *Cache) Loaded() []*Image { return c.loaded.all() }

// Evict brings the images down to about budget bytes, and gives what that leaves to the loads that follow. It returns the
// bytes that are held.
func (c *Cache) Evict(now time.Time, budget int) int {
	e := measureAll(&c.loaded, now, budget)
	if e.unloadIdle(&c.loaded) {
		c.reader.Prune()
	}
	c.known.expire(c.loaded.has)
	c.crowded.Store(e.total > budget*3/4)
	c.spill(e.shrinkTheRest(), true)
	c.reader.SetRoom(e.room())
	return e.total + e.spilling + c.reader.Bytes()
}

// SetShare says what Evict's budget is at best.
func (c *Cache) SetShare(bytes int) { c.reader.SetShare(bytes) }

// Crowded reports whether images may soon be evicted for their memory.
func (c *Cache) Crowded() bool { return c.crowded.Load() }

// SpillUnused moves to disk, in the background, the tables of so many bytes or more whose images have had no sample lately. It
// does not try again what has failed.
func (c *Cache) SpillUnused(bytes int, now time.Time) {
	var chosen []*tables.Tables
	for _, im := range c.loaded.all() {
		if s := im.Status(); s.Tables.Size().Arrays >= bytes && !s.used && now.Sub(s.lastUsed) >= recentUse && !c.spillFailed.Load() {
			chosen = append(chosen, s.Tables)
		}
	}
	c.spill(chosen, false)
}

// spill moves tables to disk in the background, unless it is still at those of an earlier call. It warns once of a run of
// failures, and only if the memory is needed.
func (c *Cache) spill(chosen []*tables.Tables, needed bool) {
	if len(chosen) == 0 || !c.spilling.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer c.spilling.Store(false)
		for _, t := range chosen {
			err := t.Spill()
			if c.spillFailed.Store(err != nil); err == nil {
				c.spillWarned.Store(false)
				continue
			}
			if needed && !c.spillWarned.Swap(true) {
				c.log.Warn("an image in use stays in memory", "error", err)
			}
			return
		}
	}()
}
