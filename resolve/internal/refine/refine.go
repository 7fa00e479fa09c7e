// Package refine improves the names of samples that are already stored: it finds and downloads debug files, and looks
// sites up in DWARF for their source lines and inlined functions. That is too slow for the time of a sample, so it
// happens when a reader asks, or in the background within a small share of one CPU.
package refine

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
	"weak"

	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/tables"
)

const (
	// searchPause, times the number of loaded images, is the least time between two searches for one missing debug
	// file. So a reader in a loop cannot keep us searching, and with few images a new file shows at once.
	searchPause = time.Millisecond
	// pollSearchPause is the same for a reader that comes back every second. Searching would be most of its cost.
	pollSearchPause = 2 * time.Second
	// readerRetryPause is how soon a reader has a file tried again after a transient failure.
	readerRetryPause = 200 * time.Millisecond
)

// Pending is late work that is under way.
type Pending struct {
	Done    <-chan struct{} // closed when the next Deliver has the result
	Overdue bool            // it has proved slow, so a reader in a hurry should not wait
}

// Refiner does the work for all images. Any goroutine may use it.
type Refiner struct {
	cache      *images.Cache
	states     states
	passes     *passes
	downloads  *downloader
	background background
	scanning   atomic.Bool
}

// New returns a Refiner whose work ends with ctx.
func New(ctx context.Context, log *slog.Logger, registry *sites.Registry, locator debuginfo.Locator, reader *tables.Reader, cache *images.Cache) *Refiner {
	p := &passes{
		lineReader: lineReader{ctx: ctx, log: log, registry: registry, locator: locator},
		cache:      cache, reader: reader,
		small: newLimiter(3, 2*time.Second), large: newLimiter(1, time.Minute), alone: newLimiter(1, 2*time.Second),
	}
	d := &downloader{ctx: ctx, log: log, servers: locator.Servers, passes: p, slots: make(chan struct{}, maxDownloads)}
	return &Refiner{
		cache: cache, passes: p, downloads: d,
		states:     states{byImage: map[weak.Pointer[images.Image]]*state{}},
		background: background{passes: p, downloads: d},
	}
}

// Improve starts whatever could give the sites seen so far their names and, if withLines is set, their source lines.
func (r *Refiner) Improve(withLines bool) []Pending { return r.improve(withLines, searchPause) }

// Poll is Improve, but seldom searches again for a debug file that was missing.
func (r *Refiner) Poll(withLines bool) []Pending { return r.improve(withLines, pollSearchPause) }

func (r *Refiner) improve(withLines bool, pausePerImage time.Duration) []Pending {
	var pending []Pending
	loaded := r.states.of(r.cache.Loaded())
	pause := time.Duration(len(loaded)) * pausePerImage
	for _, im := range loaded {
		if loading, began := r.cache.Retry(im.Image, readerRetryPause); loading != nil {
			pending = append(pending, Pending{loading, time.Since(began) > readerRetryPause})
		}
		im.mu.Lock()
		if withLines && im.running == nil && time.Now().After(im.splitRetryDue) && im.RetryWithoutInlines() {
			im.hints = nil
		}
		status := im.Status()
		lacking := status.LacksDebugFile(withLines)
		search := lacking && time.Since(im.searchedAt) >= pause
		if search || im.running != nil || withLines && status.WithoutLines > 0 {
			done := r.passes.request(im, search, withLines).done
			pending = append(pending, Pending{done, time.Since(im.running.asked) > overduePass})
		}
		if lacking {
			r.downloads.start(im, status.Tables.Content.BuildID)
		}
		if done := im.download.done; done != nil {
			pending = append(pending, Pending{done, r.downloads.slow()})
		}
		im.mu.Unlock()
	}
	return pending
}

// StartBackground retries the files that failed, and starts a scan of the loaded images unless the last still runs.
func (r *Refiner) StartBackground() {
	loaded := r.cache.Loaded()
	for _, im := range loaded {
		r.cache.Retry(im, images.RetryPause)
	}
	if r.scanning.CompareAndSwap(false, true) {
		go func() {
			defer r.scanning.Store(false)
			for _, im := range r.states.of(loaded) {
				r.background.visit(im)
			}
		}()
	}
}

// SetShare takes the images' share of memory, which bounds the scans that follow.
func (r *Refiner) SetShare(bytes int) { r.passes.share.Store(int64(bytes)) }

// TrimCache drops inflated DWARF that is unused or over a limit, and returns the bytes that remain.
func (r *Refiner) TrimCache(now time.Time, limit int) int {
	return r.passes.inflated.Expire(now, limit)
}
