package refine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"syscall"

	"github.com/proffs/proffs/resolve/internal/debuginfo"
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/sites"
)

// hotSites is how many sites must lack lines before a separate debug file is read ahead of any reader.
const hotSites = 256

// lineReader looks sites up in DWARF.
type lineReader struct {
	ctx      context.Context
	log      *slog.Logger
	registry *sites.Registry
	locator  debuginfo.Locator
	inflated lines.Cache
}

// addLines gives the sites that lack them their source lines and inlined functions. In the background, if they are
// many, it also prepares the DWARF for the sites that will follow.
func (r *lineReader) addLines(im image, source *elffile.File, background bool) {
	taken, t := im.TakeWithoutLines()
	if len(taken) == 0 {
		return
	}
	options, release := r.locator.LookupOptions(source, t.Symbols)
	defer release()
	if info := source.Info; info != nil {
		stat := info.Sys().(*syscall.Stat_t)
		options.Cache, options.Version = &r.inflated, fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Ctim)
		im.mu.Lock()
		im.cacheKey, im.withoutLines = options.Version, 0
		im.mu.Unlock()
	}
	// Sorted by address, a batch touches few compilation units.
	slices.SortFunc(taken, func(a, b *sites.Site) int { return cmp.Compare(a.Place().Address, b.Place().Address) })
	for batch := range slices.Chunk(taken, debuginfo.MaxBatch) {
		if err := r.addBatch(options, source, batch); err != nil {
			r.warnOnce(im, err)
			break
		}
	}
	if background && len(taken) >= hotSites {
		_ = options.Prepare(r.ctx, source.File) // damage is reported by the lookup that meets it
	}
	if source.ReadError() != nil { // a later pass may read it whole
		im.ReturnWithoutLines(taken, t)
	}
}

func (r *lineReader) addBatch(options lines.Options, source *elffile.File, batch []*sites.Site) error {
	addresses := make([]uint64, len(batch))
	for i, site := range batch {
		addresses[i] = site.Place().Address
	}
	found, err := options.Lookup(r.ctx, source.File, addresses)
	if err != nil {
		return err
	}
	var renamed []*sites.Site
	var places []*sites.Place
	for i, frames := range found {
		if len(frames) > 0 {
			renamed, places = append(renamed, batch[i]), append(places, withLines(*batch[i].Place(), frames))
		}
	}
	r.registry.Rename(renamed, places)
	return nil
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
func withLines(place sites.Place, found []lines.Frame) *sites.Place {
	frames := make([]sites.Frame, len(found))
	for i, f := range found {
		frames[i] = sites.Frame{Method: f.Function, File: f.File, Line: f.Line}
	}
	if physical := &frames[len(frames)-1]; !sites.Unnamed(&place) || physical.Method == "" {
		physical.Method = place.Frames[0].Method
	} else {
		place.Hint = ""
	}
	place.Frames = frames
	return &place
}
