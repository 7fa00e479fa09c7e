package resolve

import (
	"errors"
	"sync"
	"time"

	"github.com/proffs/proffs/resolve/internal/debuginfod"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	maxDownloads = 2
	// The pause before an image is asked for again doubles from the first of these to the second.
	firstDownloadPause, lastDownloadPause = time.Second, 10 * time.Minute
	// slowDownloads is how long the servers may be busy without a break before readers stop waiting for them.
	slowDownloads = 500 * time.Millisecond
)

// downloads brings debug files from debuginfod into its cache, where rounds find them.
type downloads struct {
	slots chan struct{}

	mu        sync.Mutex
	requests  int // made or waiting for a slot
	busySince time.Time
}

// download is one image's state.
type download struct {
	done  chan struct{} // nil unless one is under way
	pause time.Duration
	due   time.Time
}

func (d *downloads) slow() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests > 0 && time.Since(d.busySince) > slowDownloads
}

func (d *downloads) count(change int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.requests == 0 {
		d.busySince = time.Now()
	}
	d.requests += change
}

// startDownload asks the servers for the debug file that an image lacks, if it is time to. im.mu is held.
func (r *Resolver) startDownload(im *image) {
	d, buildID := &im.late.download, im.tables.buildID
	if r.servers == nil || buildID == "" || d.done != nil || time.Now().Before(d.due) {
		return
	}
	done := make(chan struct{})
	d.done = done
	local := r.startRound(im, true, false)
	go func() {
		defer close(done)
		<-local.done
		im.mu.Lock()
		lacking := im.lacksDebugFile(Lines)
		im.mu.Unlock()
		if lacking && r.fetch(im.id.path, buildID) {
			im.mu.Lock()
			fetched := r.startRound(im, true, true)
			im.mu.Unlock()
			<-fetched.done
		}
		im.mu.Lock()
		defer im.mu.Unlock()
		pause := min(max(2*d.pause, firstDownloadPause), lastDownloadPause)
		*d = download{pause: pause, due: time.Now().Add(pause)}
	}()
}

// fetch reports whether the cache now has a build's debug file. It also brings the part that dwz moved out of that.
func (r *Resolver) fetch(path, buildID string) bool {
	defer r.guard(path, nil)
	d := &r.later.downloads
	d.count(+1)
	defer d.count(-1)
	d.slots <- struct{}{}
	defer func() { <-d.slots }()

	file, err := r.servers.Debuginfo(r.ctx, buildID)
	if err != nil {
		if !errors.Is(err, debuginfod.ErrNotFound) && r.ctx.Err() == nil {
			r.log.Warn("debuginfod gave no debug file", "image", path, "error", err)
		}
		return false
	}
	defer file.Close()
	if debug, err := symtab.Open(file); err == nil {
		if link, needed := lines.AltLink(debug); needed {
			if alt, err := r.servers.Debuginfo(r.ctx, link.ID); err == nil { // without it, fewer inlined calls have names
				alt.Close()
			}
		}
	}
	return true
}
