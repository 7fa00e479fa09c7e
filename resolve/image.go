package resolve

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// loadPatience is how long samples wait for a file. After that they go on without it, and get its names if it comes.
	loadPatience = 10 * time.Second
	retryPause   = 5 * time.Second // before the process that failed to give us a file is asked again
	siteBytes    = 200             // a Site, its Place, a Frame and a map entry
)

// image is a mapped file, and the sites that have been seen in it. Any goroutine may use it.
type image struct {
	id identity

	mu         sync.Mutex
	tables     *tables
	failure    error  // why there are no tables
	holder     holder // where the file was last looked for
	triedAt    time.Time
	searchedAt time.Time        // for a debug file
	loading    chan struct{}    // non-nil during a load, and closed after it
	sites      map[uint64]*Site // by file offset
	unlined    []*Site          // those not yet looked up in DWARF
	nameless   bool             // some site has no name
	used       bool             // since lastUsed
	lastUsed   time.Time
}

// holder is a process that maps a file, through which the file can be opened wherever it is.
type holder struct {
	pid     PID
	address uint64
}

// patience says what to do about a file that has not been read yet.
type patience uint8

const (
	giveUp patience = iota // the walk fails, to be tried again on a lane
	wait                   // on a lane
	makeDo                 // name nothing there, and cut the stack
)

// site returns the site at a file offset. It returns nil if the file must be read first and patience is giveUp.
func (r *Resolver) site(im *image, offset uint64, h holder, patience patience) *Site {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.used = true
	if im.tables == nil {
		r.startLoad(im, h)
		if loading := im.loading; loading != nil && time.Since(im.triedAt) < loadPatience {
			switch patience {
			case giveUp:
				return nil
			case wait:
				deadline := time.After(loadPatience - time.Since(im.triedAt))
				im.mu.Unlock()
				select {
				case <-loading:
				case <-deadline:
				}
				im.mu.Lock()
			}
		}
	}
	site := im.sites[offset]
	if site == nil {
		site = r.newSite(im.describe(offset))
		im.remember(offset, site)
		im.holder = h
	}
	return site
}

func (im *image) describe(offset uint64) (*Place, steps) {
	if im.tables != nil {
		return im.tables.describe(im.id.path, offset)
	}
	hint := fmt.Sprintf("%s is still being read; its names will follow", im.id.path)
	if im.failure != nil {
		hint = fmt.Sprintf("%s gives no names: %v", im.id.path, im.failure)
	}
	return &Place{Image: im.id.path, BuildID: im.id.buildID, Tier: Native, Frames: unknownFrames(), Hint: hint}, steps{}
}

func (im *image) remember(offset uint64, site *Site) {
	if im.sites == nil {
		im.sites = map[uint64]*Site{}
	}
	im.sites[offset] = site
	place := site.Place()
	im.nameless = im.nameless || place.nameless()
	if im.tables != nil && im.tables.dwarf != noDWARF && place.Frames[0].File == "" {
		im.unlined = append(im.unlined, site)
	}
}

// startLoad begins to read the file, unless that is under way or has just failed. im.mu is held.
func (r *Resolver) startLoad(im *image, h holder) {
	if im.loading != nil {
		return
	}
	if im.failure != nil {
		_, unreadable := errors.AsType[*corruptError](im.failure)
		if unreadable || (h.pid == im.holder.pid && time.Since(im.triedAt) < retryPause) {
			return
		}
	}
	loading := make(chan struct{})
	im.loading, im.triedAt, im.holder = loading, time.Now(), h
	go func() {
		defer close(loading)
		t, err := r.load(im.id, h)
		r.install(im, t, err)
	}()
}

// install gives an image new tables, or the reason that it has none, and renames the sites made before.
func (r *Resolver) install(im *image, t *tables, failure error) {
	defer r.images.keep(im)
	im.mu.Lock()
	defer im.mu.Unlock()
	im.loading = nil
	if failure != nil && im.failure != nil && failure.Error() == im.failure.Error() {
		return
	}
	im.tables, im.failure, im.unlined, im.nameless = t, failure, nil, false
	var sites []*Site
	var places []*Place
	for offset, old := range im.sites {
		place, steps := im.describe(offset)
		// A site's steps are read without a lock, so the new ones need a new site. It shares the key.
		site := &Site{key: old.key, steps: steps}
		site.place.Store(place)
		im.remember(offset, site)
		sites, places = append(sites, old), append(places, place)
	}
	r.rename(sites, places)
}

// generated reports whether the file has turned out to be a JIT's buffer.
func (im *image) generated() bool {
	if !isMemfd(im.id.path) || im.id.buildID != "" {
		return false
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.failure != nil
}

func (im *image) usage(now time.Time) usage {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.used {
		im.used, im.lastUsed = false, now
	}
	return usage{im, im.tables, siteBytes * (len(im.sites) + 2), im.lastUsed}
}

func (im *image) forgetSites() {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.sites, im.unlined = nil, nil
}

func (im *image) unload() {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.tables, im.failure, im.sites, im.unlined, im.nameless = nil, nil, nil, nil, false
}
