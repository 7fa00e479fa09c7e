// Package images is the cache of mapped files: it tells them apart, loads their tables in the background, keeps the
// sites seen in each, and evicts them.
package images

import (
	"errors"
	"log/slog"
	"maps"
	"time"
	"weak"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/procmaps"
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
	Wait                       // block until it has been read
	BestEffort                 // go on without it: the frame has no name yet, and the stack ends there
)

// Cache holds the images. One lives while a mapping points to it, or while it is loaded.
// Find is for one goroutine at a time; the other methods are for any.
type Cache struct {
	registry *sites.Registry
	reader   *tables.Reader
	log      *slog.Logger
	loaded   loadedSet

	byIdentity map[elffile.Identity]weak.Pointer[Image]
	pruneAt    int // size of byIdentity at which its dead entries are dropped
}

// NewCache returns an empty cache.
func NewCache(registry *sites.Registry, reader *tables.Reader, log *slog.Logger) *Cache {
	return &Cache{
		registry: registry, reader: reader, log: log,
		loaded:     loadedSet{images: map[*Image]struct{}{}, canonical: map[fileKey]*Image{}},
		byIdentity: map[elffile.Identity]weak.Pointer[Image]{},
	}
}

// Find returns the image with an identity. It does no I/O: the file is read when a sample first needs it.
func (c *Cache) Find(id elffile.Identity) *Image {
	if known := c.byIdentity[id].Value(); known != nil && known.private.Load() == nil {
		return known
	}
	if len(c.byIdentity) >= c.pruneAt {
		maps.DeleteFunc(c.byIdentity, func(_ elffile.Identity, im weak.Pointer[Image]) bool { return im.Value() == nil })
		c.pruneAt = 2*len(c.byIdentity) + 1024
	}
	fresh := &Image{id: id, memfd: id.BuildID == "" && procmaps.IsMemfd(id.Path), registry: c.registry, log: c.log}
	c.byIdentity[id] = weak.Make(fresh)
	return fresh
}

// Site returns the site at a file offset. It returns nil if the file must be read first and the mode is NoWait.
func (c *Cache) Site(im *Image, offset uint64, m *elffile.Mapper, mode WaitMode) *sites.Site {
	for im = im.ForMapping(m.MappedAt); ; {
		site := im.loadedSite(offset, m)
		if site == nil {
			site = c.siteAfterLoad(im, offset, m, mode)
		}
		own := im.ForMapping(m.MappedAt) // the load may have made the image private to another mapping
		if own == im {
			return site
		}
		im = own
	}
}

func (c *Cache) siteAfterLoad(im *Image, offset uint64, m *elffile.Mapper, mode WaitMode) *sites.Site {
	if loading, deadline := c.loadIfDue(im, *m); loading != nil && time.Now().Before(deadline) {
		switch mode {
		case NoWait:
			return nil
		case Wait:
			select {
			case <-loading:
			case <-time.After(time.Until(deadline)):
			}
		}
	}
	if site := im.loadedSite(offset, m); site != nil {
		return site
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.lockedSite(offset, &im.mapper)
}

// loadIfDue starts to read the file, unless that has just failed. It returns the load that is under way, if any, and
// the time up to which that is worth waiting for.
func (c *Cache) loadIfDue(im *Image, m elffile.Mapper) (loading <-chan struct{}, deadline time.Time) {
	im.mu.Lock()
	defer im.mu.Unlock()
	// A damaged file whose build id the kernel could read may be one that was being copied over, so it is retried.
	_, damaged := errors.AsType[*elffile.CorruptError](im.failure)
	permanent := damaged && im.id.BuildID == "" || errors.Is(im.failure, errPanicked)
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
	im.canonical.Store(nil) // that one has been unloaded, and only our own identity is sure to lead to our file
	im.loading, im.triedAt, im.mapper = make(chan struct{}), time.Now(), m
	go func(done chan struct{}) {
		defer close(done)
		t, err := c.load(im, m)
		if err != nil || !c.useCanonical(im, t) {
			im.install(t, err)
			c.loaded.add(im)
		}
	}(im.loading)
}

func (c *Cache) load(im *Image, m elffile.Mapper) (t *tables.Tables, err error) {
	defer panics.Recover(c.log, im.id.Path, func() { t, err = nil, errPanicked })
	b, err := im.Open(m) // before any wait, while the process is still there
	if err != nil {
		return nil, err
	}
	defer b.Close()
	if b.Content.Owner != 0 && !b.IsAt(im.id.Path) { // a user's file that only this process may see there
		im.private.CompareAndSwap(nil, &privateUse{mappedAt: m.MappedAt, others: map[jit.Time]*Image{}})
	}
	return c.reader.Load(b, im.id.Path)
}

// useCanonical ends im's load by pointing it at an earlier image of the same file, if there is one.
func (c *Cache) useCanonical(im *Image, t *tables.Tables) bool {
	canonical := c.loaded.canonicalFor(im, t)
	im.mu.Lock()
	defer im.mu.Unlock()
	if canonical == nil || im.sites.Len() > 0 { // sites of its own need renaming
		return false
	}
	im.canonical.Store(canonical)
	im.loading, im.failure = nil, nil
	return true
}

// Install gives an image better tables, and renames its sites.
func (c *Cache) Install(im *Image, t *tables.Tables) {
	im.install(t, nil)
	c.loaded.add(im)
}

// Loaded lists the images that have been read, or have failed to be.
func (c *Cache) Loaded() []*Image { return c.loaded.all() }

// Evict unloads the images that have long been unused, and then the least recently used until about budget bytes
// remain. It returns the bytes that do.
func (c *Cache) Evict(now time.Time, budget int) int {
	remaining, unloaded := evict(&c.loaded, now, budget)
	if unloaded {
		c.reader.Prune()
	}
	return remaining
}
