package refine

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/proffs/proffs/resolve/internal/debuginfod"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/panics"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

const (
	maxDownloads = 2
	// The pause before an image is asked for again doubles from the first of these to the second.
	firstDownloadPause, lastDownloadPause = time.Second, 10 * time.Minute
	// slowDownloads is how long the servers may be busy without a break before readers stop waiting for them.
	slowDownloads = 500 * time.Millisecond
)

// downloader brings debug files from debuginfod into its cache, where passes find them.
type downloader struct {
	ctx     context.Context
	log     *slog.Logger
	servers *debuginfod.Client // nil unless the environment names some
	passes  *passes
	slots   chan struct{}

	mu        sync.Mutex // guards the rest
	requests  int        // made or waiting for a slot
	busySince time.Time
}

func (d *downloader) slow() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests > 0 && time.Since(d.busySince) > slowDownloads
}

func (d *downloader) count(change int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.requests == 0 {
		d.busySince = time.Now()
	}
	d.requests += change
}

// start asks the servers for the debug file that an image lacks, if it is time to and a search of this machine finds
// none. im.mu is held.
func (d *downloader) start(im image, buildID string) {
	if d.servers == nil || buildID == "" || im.download.done != nil || time.Now().Before(im.download.due) {
		return
	}
	done := make(chan struct{})
	im.download.done = done
	local := d.passes.request(im, true, false)
	go func() {
		defer close(done)
		<-local.done
		// The second is for a user who may not read what the first has put in the cache, or found there.
		if d.improve(im, buildID, d.servers.Debuginfo) && !d.servers.IsPublic(buildID) {
			d.improve(im, buildID, d.servers.PublicDebuginfo)
		}
		im.mu.Lock()
		defer im.mu.Unlock()
		pause := min(max(2*im.download.pause, firstDownloadPause), lastDownloadPause)
		im.download = download{pause: pause, due: time.Now().Add(pause)}
	}()
}

// getter asks servers for the debug file with a build id.
type getter func(ctx context.Context, buildID string) (*os.File, error)

// improve downloads an image's debug file, unless it has one, and waits for a pass over that. It reports whether it did.
func (d *downloader) improve(im image, buildID string, get getter) bool {
	if !im.Status().LacksDebugFile(true) || !d.fetch(im.Path(), buildID, get) {
		return false
	}
	im.mu.Lock()
	fetched := d.passes.request(im, true, true)
	im.mu.Unlock()
	<-fetched.done
	return true
}

// fetch reports whether the cache now has a build's debug file. It also brings the part that dwz moved out of that.
func (d *downloader) fetch(path, buildID string, get getter) bool {
	defer panics.Recover(d.log, path, nil)
	d.count(+1)
	defer d.count(-1)
	d.slots <- struct{}{}
	defer func() { <-d.slots }()

	file, err := get(d.ctx, buildID)
	if err != nil {
		if !errors.Is(err, debuginfod.ErrNotFound) && d.ctx.Err() == nil {
			d.log.Warn("debuginfod gave no debug file", "image", path, "error", err)
		}
		return false
	}
	defer file.Close()
	if debug, err := symtab.Open(file); err == nil {
		if link, needed := lines.AltLink(debug); needed {
			if alt, err := get(d.ctx, link.ID); err == nil { // without it, fewer inlined calls have names
				alt.Close()
			}
		}
	}
	return true
}
