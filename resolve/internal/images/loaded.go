package images

import (
	"maps"
	"slices"
	"sync"

	"github.com/proffs/proffs/resolve/internal/tables"
)

// loadedSet keeps the loaded images alive.
type loadedSet struct {
	mu        sync.Mutex // guards the two maps
	images    map[*Image]struct{}
	canonical map[fileKey]*Image
}

// fileKey is equal for images that turned out to be the same bytes at the same path.
type fileKey struct {
	path   string
	tables *tables.Tables
}

func (s *loadedSet) add(im *Image) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.images[im] = struct{}{}
}

func (s *loadedSet) remove(im *Image) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.images, im)
	s.dropCanonical(im)
}

func (s *loadedSet) all() []*Image {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.images))
}

// canonicalFor returns an earlier image of the same file as im. If there is none, im becomes the canonical one.
func (s *loadedSet) canonicalFor(im *Image, t *tables.Tables) *Image {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := fileKey{im.id.Path, t}
	if first := s.canonical[key]; first != nil && first != im {
		return first
	}
	s.dropCanonical(im)
	s.canonical[key] = im
	return nil
}

// dropCanonical searches by value, since a debug file may have given im other tables than its key has. s.mu is held.
func (s *loadedSet) dropCanonical(im *Image) {
	maps.DeleteFunc(s.canonical, func(_ fileKey, old *Image) bool { return old == im })
}
