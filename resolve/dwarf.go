package resolve

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/proffs/proffs/resolve/internal/debugfile"
	"github.com/proffs/proffs/resolve/internal/lines"
	"github.com/proffs/proffs/resolve/internal/symtab"
)

// addLines gives the sites that lack them their source lines and inlined functions.
func (r *Resolver) addLines(im *image, source *binary) {
	sites, t := im.takeUnlined()
	if len(sites) == 0 || t == nil {
		return
	}
	addresses := make([]uint64, len(sites))
	for i, site := range sites {
		addresses[i] = site.Place().Address
	}
	options := lines.Options{Symbol: func(address uint64) (string, bool) {
		symbol, ok := t.symbol(address)
		return symbol.Name, ok
	}}
	if alt := r.openAltFile(source); alt != nil {
		defer alt.Close()
		options.Alt = alt.File
	}
	found, err := options.Lookup(r.ctx, source.File, addresses)
	if err != nil {
		if r.ctx.Err() == nil {
			r.log.Warn("no source lines", "image", im.id.path, "error", err)
		}
		return
	}
	var renamed []*Site
	var places []*Place
	for i, frames := range found {
		if len(frames) > 0 {
			renamed, places = append(renamed, sites[i]), append(places, withLines(*sites[i].Place(), frames))
		}
	}
	r.rename(renamed, places)
}

// withLines keeps the symbol's name for the physical function, so that lines never move a sample to another row.
func withLines(place Place, found []lines.Frame) *Place {
	frames := make([]Frame, len(found))
	for i, f := range found {
		frames[i] = Frame{Method: f.Function, File: f.File, Line: f.Line}
	}
	if physical := &frames[len(frames)-1]; !place.nameless() || physical.Method == "" {
		physical.Method = place.Frames[0].Method
	} else {
		place.Hint = ""
	}
	place.Frames = frames
	return &place
}

// openAltFile returns the file into which dwz moved part of a debug file, or nil.
func (r *Resolver) openAltFile(debug *binary) *binary {
	link, needed := lines.AltLink(debug.File)
	file, isFile := debug.Closer.(*os.File)
	if !needed || !isFile {
		return nil
	}
	path := link.Path
	if own, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", file.Fd())); err == nil && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(own), path)
	}
	alt, err := debugfile.OpenRegular("", path)
	if err != nil && r.servers != nil {
		alt, err = r.servers.Debuginfo(r.ctx, link.ID)
	}
	if err != nil {
		return nil
	}
	parsed, err := symtab.Open(alt)
	if err != nil || !link.Matches(parsed) {
		alt.Close()
		return nil
	}
	return &binary{File: parsed, Closer: alt}
}
