// Package aotmaps holds the AOT maps that are open, by name. A map is read once, when it is opened, and no file stays
// open.
package aotmaps

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/jit/aot"
)

// A map of 300 MB takes about 12 MB.
const (
	maxMaps      = 16
	maxBytes     = 256 << 20
	maxNameBytes = 248
)

// Budget is the daemon's memory, of which maps may have a quarter.
type Budget interface {
	Memory() int64
	MemoryPool() collector.MemoryPool
}

// Set is safe for concurrent use. Its zero value is empty, and its errors are refusals.
type Set struct {
	Budget Budget // nil outside a daemon

	loading sync.Mutex // one load at a time, so that each knows how much memory is left

	mu   sync.Mutex // guards the fields below
	open map[string]entry
}

type entry struct {
	*aot.Map
	path  string
	bytes int
	unpin func()
}

// Source is where a map comes from.
type Source struct {
	Path     string
	Open     func(path string) (*os.File, error) // with the rights of who asks
	Progress func(done, total int64)             // may be nil
}

// Load opens a map under a name. Given the same path again, it reads the file again.
func (s *Set) Load(name string, from Source) error {
	if err := checkName(name); err != nil {
		return err
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	bytesLeft, err := s.bytesLeftFor(name, from.Path)
	if err != nil {
		return err
	}
	if s.Budget != nil { // how much it takes is known only afterwards
		defer s.Budget.MemoryPool().Hold(bytesLeft)()
	}
	m, err := aot.Load(from.Path, aot.Options{Open: from.open, Progress: from.Progress, MaxBytes: bytesLeft})
	if err != nil {
		return s.explain(err)
	}
	loaded := entry{m, from.Path, m.Bytes(), func() {}}
	if s.Budget != nil {
		loaded.unpin = s.Budget.MemoryPool().Pin(loaded.bytes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[string]entry{}
	}
	if old, replaces := s.open[name]; replaces {
		old.unpin()
	}
	s.open[name] = loaded
	return nil
}

func (s *Set) limit() int {
	if s.Budget == nil {
		return maxBytes
	}
	return min(int(s.Budget.Memory()/4), maxBytes)
}

func (s *Set) bytesLeftFor(name, path string) (int, error) {
	limit := s.limit()
	s.mu.Lock()
	defer s.mu.Unlock()
	old, replaces := s.open[name]
	switch {
	case replaces && old.path != path:
		return 0, refusal.New(refusal.Exists, "aot/%s is already the map %s; choose another name, or delete aot/%[1]s first", name, old.path)
	case !replaces && len(s.open) == maxMaps:
		return 0, refusal.New(refusal.NoSpace, "%d maps are open, which is the most; delete aot/NAME for one of them", maxMaps)
	}
	bytesLeft := limit + old.bytes
	for _, other := range s.open {
		bytesLeft -= other.bytes
	}
	return max(bytesLeft, 1), nil
}

// notExistError makes a refusal match fs.ErrNotExist, which package aot tests for as it looks for a log's rotated parts.
type notExistError struct{ error }

func (notExistError) Is(target error) bool { return target == fs.ErrNotExist }

func (a notExistError) Unwrap() error { return a.error }

func (from Source) open(path string) (*os.File, error) {
	file, err := from.Open(path)
	if refusal.CauseOf(err) == refusal.NotFound {
		err = notExistError{err}
	}
	return file, err
}

func (s *Set) explain(err error) error {
	refused, ok := errors.AsType[*aot.Error](err)
	switch {
	case !ok:
		return err
	case refused.Fault == aot.TooLarge && s.limit() < maxBytes:
		return refusal.New(refusal.TooLarge, "%w, %d MiB in all, a quarter of memory; set a higher memory=, or delete aot/NAME for any others", err, s.limit()>>20)
	case refused.Fault == aot.TooLarge:
		return refusal.New(refusal.TooLarge, "%w, %d MiB in all; delete aot/NAME for any others", err, maxBytes>>20)
	}
	return refusal.New(refusal.Invalid, "%w", err)
}

func checkName(name string) error {
	forbidden := func(r rune) bool { return r == '/' || r == utf8.RuneError || !unicode.IsPrint(r) }
	if name == "" || name[0] == '.' || len(name) > maxNameBytes || strings.ContainsFunc(name, forbidden) {
		return refusal.New(refusal.Invalid, "%.64q cannot name a map; give a name such as prod, with no slash or leading dot, and then the path", name)
	}
	return nil
}

// Get returns an open map.
func (s *Set) Get(name string) (*aot.Map, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.open[name]
	if !ok {
		return nil, s.missing(name)
	}
	return found.Map, nil
}

// Delete forgets a map. Its file is untouched.
func (s *Set) Delete(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.open[name]; !ok {
		return s.missing(name)
	}
	s.open[name].unpin()
	delete(s.open, name)
	return nil
}

func (s *Set) missing(name string) error {
	hint := refusal.DidYouMean(name, slices.Sorted(maps.Keys(s.open)))
	if hint == "" {
		hint = "; open one with `aot NAME PATH` in ctl, or with `proffs cat --aot NAME=PATH`"
	}
	return refusal.New(refusal.NotFound, "no AOT map %q%s", name, hint)
}

// Named is an open map and the file that it came from.
type Named struct{ Name, Path string }

// List returns the open maps by name.
func (s *Set) List() []Named {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Named
	for _, name := range slices.Sorted(maps.Keys(s.open)) {
		all = append(all, Named{name, s.open[name].path})
	}
	return all
}
