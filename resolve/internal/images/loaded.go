package images

import (
	"maps"
	"slices"
	"sync"

	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/rights"
	"github.com/proffs/proffs/resolve/internal/tables"
)

// loadedSet keeps the loaded images alive.
type loadedSet struct {
	mu        sync.Mutex // guards the two maps; it is taken before an Image's
	images    map[*Image]struct{}
	canonical map[fileKey]*Image
}

// fileKey is equal for images that turned out to be the same bytes at the same path, for the same users.
type fileKey struct {
	path     string
	tables   *tables.Tables
	audience rights.Key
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

func (s *loadedSet) has(im *Image) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, loaded := s.images[im]
	return loaded
}

func (s *loadedSet) ofFile(id elffile.FileID) (found []*Image) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for im := range s.images {
		if im.id.FileID == id {
			found = append(found, im)
		}
	}
	return found
}

// settle ends im's load by linking it to an earlier image with the same tables, or else by giving it the tables. It
// returns the image that has them.
func (s *loadedSet) settle(im *Image, t *tables.Tables) (holder *Image) {
	im.describeFor(t, func(described map[uint64]description) (missing []uint64) {
		holder, missing = s.trySettle(im, t, described)
		return missing
	})
	return holder
}

func (s *loadedSet) trySettle(im *Image, t *tables.Tables, described map[uint64]description) (holder *Image, missing []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := fileKey{im.id.Path, t, im.audience.Key()}
	first := s.canonical[key]
	if first != nil && im.link(first, true) {
		return first, nil
	}
	if missing = im.install(t, nil, described); len(missing) > 0 {
		return nil, missing
	}
	s.images[im] = struct{}{}
	if first == nil {
		s.dropCanonical(im)
		s.canonical[key] = im
	}
	return im, nil
}

// dropCanonical searches by value, since a debug file may have given im other tables than its key has. s.mu is held.
func (s *loadedSet) dropCanonical(im *Image) {
	maps.DeleteFunc(s.canonical, func(_ fileKey, old *Image) bool { return old == im })
}
