package refine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/tables"
)

// lineReader looks sites up in DWARF.
type lineReader struct {
	ctx      context.Context
	log      *slog.Logger
	registry *sites.Registry
	locator  debuginfo.Locator
	inflated lines.Cache
	share    atomic.Int64 // of memory, for all images; 0 until it is known
}

// addLines gives the sites that lack them their source lines and inlined functions.
func (r *lineReader) addLines(im image, source *elffile.File) {
	taken, t := im.TakeWithoutLines()
	if len(taken) == 0 {
		return
	}
	options, release := r.locator.LookupOptions(source, im.Path(), t.Symbol)
	defer release()
	options.Memory = int(r.share.Load())
	hints := im.lineHints()
	var withoutInlines []*sites.Site
	began := time.Now()
	if source.Info != nil {
		options.Cache, options.Version = &r.inflated, fmt.Sprint(source.Stamp())
	}
	// Sorted by address, a batch touches few compilation units.
	slices.SortFunc(taken, func(a, b *sites.Site) int { return cmp.Compare(a.Place().Address, b.Place().Address) })
	for batch := range slices.Chunk(taken, options.MaxBatch()) {
		incomplete, err := r.addBatch(options, source, batch, t, hints)
		if err != nil {
			r.warnOnce(im, err)
			break
		}
		withoutInlines = append(withoutInlines, incomplete...)
	}
	if source.ReadError() != nil { // a later pass may read it whole
		im.ReturnWithoutLines(taken, t)
	} else if len(withoutInlines) > 0 {
		im.retryLater(withoutInlines, t, time.Since(began))
	}
}

func (im image) lineHints() *lineHints {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.hints == nil {
		im.hints = map[string]string{}
	}
	return &lineHints{im.Path(), im.hints}
}

// retryLater has a later reader look for the sites' .dwo files again: the next one, unless the lookup was slow.
func (im image) retryLater(withoutInlines []*sites.Site, t *tables.Tables, took time.Duration) {
	const quick, pausePerLookup = 20 * time.Millisecond, 20
	im.mu.Lock()
	defer im.mu.Unlock()
	if due := time.Now().Add(pausePerLookup * (took - quick)); due.After(im.splitRetryDue) {
		im.splitRetryDue = due
	}
	im.KeepWithoutInlines(withoutInlines, t)
}

// addBatch returns the sites whose .dwo file could not be used.
func (r *lineReader) addBatch(options lines.Options, source *elffile.File, batch []*sites.Site, t *tables.Tables, hints *lineHints) (withoutInlines []*sites.Site, _ error) {
	addresses := make([]uint64, len(batch))
	for i, site := range batch {
		addresses[i] = site.Place().Address
	}
	found, err := options.Lookup(r.ctx, source.File, addresses)
	if err != nil {
		return nil, err
	}
	var renamed []*sites.Site
	var places []*sites.Place
	for i, frames := range found {
		if len(frames) == 0 {
			continue
		}
		old := batch[i].Place()
		place := withLines(*old, frames)
		if !sites.Unnamed(place) {
			place.Hint = cmp.Or(t.WhyNoRule(hints.path, place.Address), hints.of(frames))
		}
		if frames[len(frames)-1].NoInlines != nil {
			withoutInlines = append(withoutInlines, batch[i])
		}
		if place.Hint != old.Hint || !slices.Equal(place.Frames, old.Frames) {
			renamed, places = append(renamed, batch[i]), append(places, place)
		}
	}
	r.registry.Rename(renamed, places)
	return withoutInlines, nil
}

func (r *lineReader) warnOnce(im image, err error) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if !im.warned && r.ctx.Err() == nil {
		im.warned = true
		r.log.Warn("no source lines", "image", im.Path(), "error", err)
	}
}

// withLines keeps the symbol's name for the physical function, so that lines never move a sample to another row.
// The exception is shared code, whose symbol may be that of only one of its functions.
func withLines(place sites.Place, found []lines.Frame) *sites.Place {
	frames := make([]sites.Frame, len(found))
	var function sites.FunctionInfo
	if place.Function != nil {
		function = *place.Function
	}
	function.Declarations = make([]sites.Declaration, len(found))
	for i, f := range found {
		frames[i] = sites.Frame{Method: f.Function, File: f.File, Line: f.Line}
		function.Declarations[i].StartLine = f.StartLine
	}
	if physical := &frames[len(frames)-1]; !sites.Unnamed(&place) && !found[0].Shared || physical.Method == "" {
		physical.Method = place.Frames[len(place.Frames)-1].Method
	} else if physical.Method != place.Frames[len(place.Frames)-1].Method {
		function.Signature = "" // that of the symbol which has lost its name
	}
	place.Frames, place.Function = frames, &function
	return &place
}
