// Package sites defines a frame of a stack. A Site is one address of one image; its Place is its name, which may
// improve later.
//
// Site and Place are public through aliases, so what only resolve needs of them is a function here and not a method.
package sites

import (
	"sync/atomic"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve/internal/steps"
)

// Time is CLOCK_MONOTONIC in nanoseconds.
type Time = jit.Time

// Site is one address in one image. Its methods may be called from any goroutine.
type Site struct {
	key   uint64
	place atomic.Pointer[Place]
	steps steps.Steps
	shape atomic.Pointer[steps.Shape]
}

// Key identifies the site among all that its Resolver ever makes.
func (s *Site) Key() uint64 { return s.key }

// Place returns the site's present name.
func (s *Site) Place() *Place { return s.place.Load() }

// StepsOf returns how to reach a site's caller. The result must not be changed.
func StepsOf(s *Site) *steps.Steps { return &s.steps }

// ShapeOf returns the cache for the shape of a site's frame, which holds nil until a walk needs it.
func ShapeOf(s *Site) *atomic.Pointer[steps.Shape] { return &s.shape }

// Successor returns a site with old's key and new steps. Steps are read without a lock, so old's cannot be changed.
func Successor(old *Site, place *Place, leave steps.Steps) *Site {
	return newSite(old.key, place, leave)
}

func newSite(key uint64, place *Place, leave steps.Steps) *Site {
	site := &Site{key: key, steps: leave}
	site.place.Store(place)
	return site
}

// Bytes estimates the memory of a Site with its Place, a Frame and a map entry.
const Bytes = 200

// Span is the site that an address was from a time on, until the next span.
type Span struct {
	From Time
	Site *Site
}
