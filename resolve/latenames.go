package resolve

import (
	"errors"
	"sync"
	"time"

	"github.com/proffs/proffs/resolve/internal/debuginfod"
)

const (
	// searchPause is the least time between two searches for an image's missing debug file.
	searchPause = 500 * time.Millisecond
	// backgroundShare bounds the time spent on DWARF that nobody has asked for yet to one part in this many.
	backgroundShare = 2000
	// linePatience is how long a reader counts on a lookup that is under way.
	linePatience = time.Minute
)

// lateNames runs the work that improves names after their samples are stored: debug files that are installed or
// fetched later, and DWARF. Each image has its own goroutine, so a huge or hung file delays no other.
type lateNames struct {
	mu             sync.Mutex
	jobs           map[*image]*job
	nextBackground time.Time
}

type job struct {
	started time.Time
	again   Detail // asked for while it ran
	done    chan struct{}
}

// Detail is how much a reader wants to know of a site.
type Detail uint8

// The details. Each includes those before it.
const (
	Symbols Detail = iota + 1 // function names, from debug files too
	Lines                     // source lines and inlined functions
)

// Improve starts on whatever late work could bring the sites seen so far to the given detail. It returns a channel
// for each piece of work, which is closed when Deliver has its result. It may be called from any goroutine.
func (r *Resolver) Improve(detail Detail) []<-chan struct{} {
	var pending []<-chan struct{}
	for _, im := range r.images.allLoaded() {
		if done := r.improve(im, detail); done != nil {
			pending = append(pending, done)
		}
	}
	return pending
}

func (r *Resolver) improve(im *image, detail Detail) <-chan struct{} {
	l := &r.later
	l.mu.Lock()
	defer l.mu.Unlock()
	if running := l.jobs[im]; running != nil {
		running.again = max(running.again, detail)
		if time.Since(running.started) > linePatience {
			return nil
		}
		return running.done
	}
	if !im.wantsDebugFile(detail) && (detail < Lines || im.unlinedSource() == noDWARF) {
		return nil
	}
	if l.jobs == nil {
		l.jobs = map[*image]*job{}
	}
	j := &job{started: time.Now(), done: make(chan struct{})}
	l.jobs[im] = j
	go func() {
		defer close(j.done)
		for detail != 0 {
			r.improveOnce(im, detail)
			l.mu.Lock()
			if detail, j.again = j.again, 0; detail == 0 {
				delete(l.jobs, im)
				l.nextBackground = later(l.nextBackground, time.Now().Add(backgroundShare*min(time.Since(j.started), time.Second/4)))
			}
			l.mu.Unlock()
		}
	}()
	return j.done
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (r *Resolver) improveOnce(im *image, detail Detail) {
	defer r.guard(im.id.path, nil)
	search := im.wantsDebugFile(detail)
	if !search && (detail < Lines || im.unlinedSource() == noDWARF) {
		return
	}
	im.mu.Lock()
	h := im.holder
	im.searchedAt = time.Now()
	im.mu.Unlock()
	b, err := open(im.id, h)
	if err != nil {
		im.takeUnlined() // its names are kept, but its lines went with the file
		return
	}
	defer b.Close()
	withDWARF := b
	if debug := r.openDebugFile(b, im.id.path, true); debug != nil {
		defer debug.Close()
		withDWARF = debug
		if search {
			r.install(im, r.readTables(b, debug), nil)
		}
	}
	if detail >= Lines {
		r.addLines(im, withDWARF)
	}
}

// nameInBackground looks up the lines of binaries that hold their own DWARF, since the next build may replace them
// before anyone reads, and fetches missing symbols where there are servers to ask.
func (r *Resolver) nameInBackground(now time.Time) {
	r.later.mu.Lock()
	due := now.After(r.later.nextBackground)
	r.later.mu.Unlock()
	if !due {
		return
	}
	for _, im := range r.images.allLoaded() {
		if im.unlinedSource() == ownDWARF {
			r.improve(im, Lines)
		} else if r.servers != nil {
			r.improve(im, Symbols)
		}
	}
}

func (r *Resolver) logFetchFailure(path string, err error) {
	if !errors.Is(err, debuginfod.ErrNotFound) && r.ctx.Err() == nil {
		r.log.Warn("debuginfod gave no debug file", "image", path, "error", err)
	}
}

// wantsDebugFile reports whether it is time to look again for a debug file that would add to the given detail.
func (im *image) wantsDebugFile(detail Detail) bool {
	im.mu.Lock()
	defer im.mu.Unlock()
	t := im.tables
	if t == nil || t.hasDebugFile || t.dwarf != noDWARF || time.Since(im.searchedAt) < searchPause {
		return false
	}
	return im.nameless || (detail >= Lines && t.golang == nil)
}

// unlinedSource says where the lines of the sites that still lack them are.
func (im *image) unlinedSource() dwarfSource {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.tables == nil || len(im.unlined) == 0 {
		return noDWARF
	}
	return im.tables.dwarf
}

func (im *image) takeUnlined() ([]*Site, *tables) {
	im.mu.Lock()
	defer im.mu.Unlock()
	sites := im.unlined
	im.unlined = nil
	return sites, im.tables
}
