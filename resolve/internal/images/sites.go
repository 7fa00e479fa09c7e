package images

import (
	"cmp"
	"sync"

	"github.com/proffs/proffs/resolve/internal/sites"
)

// Sites returns those that Cache.Site has made so far, and the lock under which they may be read.
func (im *Image) Sites() (*sites.Table, sync.Locker) {
	im = cmp.Or(im.canonical.Load(), im)
	return &im.sites, &im.mu
}
