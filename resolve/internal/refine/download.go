package refine

import (
	"context"
	"errors"
	"log/slog"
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
		if im.Status().LacksDebugFile(true) && d.fetch(im.Path(), buildID) {
			im.mu.Lock()
			fetched := d.passes.request(im, true, true)
			im.mu.Unlock()
			<-fetched.done
		}
		im.mu.Lock()
		defer im.mu.Unlock()
		pause := min(max(2*im.download.pause, firstDownloadPause), lastDownloadPause)
		im.download = download{pause: pause, due: time.Now().Add(pause)}
	}()
}

// fetch reports whether the cache now has a build's debug file. It also brings the part that dwz moved out of that.
func (d *downloader) fetch(path, buildID string) bool {
	defer panics.Recover(d.log, path, nil)
	d.count(+1)
	defer d.count(-1)
	d.slots <- struct{}{}
	defer func() { <-d.slots }()

	file, err := d.servers.Debuginfo(d.ctx, buildID)
	if err != nil {
		if !errors.Is(err, debuginfod.ErrNotFound) && d.ctx.Err() == nil {
			d.log.Warn("debuginfod gave no debug file", "image", path, "error", err)
		}
		return false
	}
	defer file.Close()
	if debug, err := symtab.Open(file); err == nil {
		if link, needed := lines.AltLink(debug); needed {
			if alt, err := d.servers.Debuginfo(d.ctx, link.ID); err == nil { // without it, fewer inlined calls have names
				alt.Close()
			}
		}
	}
	return true
}
