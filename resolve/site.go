package resolve

import (
	"sync/atomic"

	"github.com/proffs/proffs/jit"
)

// Tier is the kind of code at a place. Session files hold these numbers.
type Tier uint8

// The tiers. JIT is generated code of which no more is known.
const (
	Kernel Tier = iota
	Native
	Interpreted
	Baseline
	Optimized
	JIT
)

// String returns the name that reports use. Any value that is no tier is [other].
func (t Tier) String() string {
	return [...]string{"kernel", "native", "interpreted", "baseline", "optimized", "jit", "[other]"}[min(t, JIT+1)]
}

const (
	unknownName = "[unknown]"
	kernelImage = "[kernel]"
	vdsoImage   = "[vdso]"
	jitImage    = "[jit]"
	anonImage   = "[anon]"
)

// Frame is one method at one source line.
type Frame = jit.Frame

// Place is the name of a site. It is immutable.
type Place struct {
	Image   string // a full path, or a pseudo-image such as [kernel]
	BuildID string // for a file that has none, "hash:" and a digest of its bytes
	Address uint64 // as the ELF file numbers it, or the process for generated code; 0 in the kernel
	Tier    Tier
	Frames  []Frame // innermost inlined function first, the physical one last; never empty
	Hint    string  // why it has no name, and the next step
}

func (p *Place) nameless() bool { return p.Frames[0].Method == unknownName }

func unknownFrames() []Frame { return []Frame{{Method: unknownName}} }

// Site is one address in one image. Its methods may be called from any goroutine.
type Site struct {
	key   uint64
	place atomic.Pointer[Place]
	steps steps
	shape atomic.Pointer[frameShape] // nil until a walk needs it
}

// Key identifies the site among all that its Resolver ever makes.
func (s *Site) Key() uint64 { return s.key }

// Place returns the site's present name.
func (s *Site) Place() *Place { return s.place.Load() }

func (r *Resolver) newSite(place *Place, steps steps) *Site {
	site := &Site{key: r.lastKey.Add(1), steps: steps}
	site.place.Store(place)
	return site
}

func (r *Resolver) rename(sites []*Site, places []*Place) {
	for i, site := range sites {
		site.place.Store(places[i])
	}
	r.post(func() {
		for _, site := range sites {
			r.changes.Renamed(site)
		}
	})
}

const tooLargeHint = "the names of this JIT's code outgrew their share of memory, and were dropped; " +
	"raise the setting memory, and then write 'set jit=off' and 'set jit=on' to ctl"

// pseudoSites stand for code that belongs to no image.
type pseudoSites struct {
	unmapped, untracked, jitOff, jitTooLarge, jitLate, unreadSleeper *Site
}

func (r *Resolver) newPseudoSites() pseudoSites {
	site := func(image string, tier Tier, hint string) *Site {
		return r.newSite(&Place{Image: image, Tier: tier, Frames: unknownFrames(), Hint: hint}, steps{})
	}
	return pseudoSites{
		unmapped: site(unknownName, Native, "the address was in no mapping that proffs knew of"),
		untracked: site(unknownName, Native,
			"the kernel dropped records of what was mapped where; names resume once /proc has been read again"),
		unreadSleeper: site(unknownName, Native,
			"a thread that was asleep already shows its stack only to root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"),
		jitOff:      site(anonImage, JIT, "JIT code is not named while jit=off; write 'set jit=on' to ctl"),
		jitTooLarge: site(anonImage, JIT, tooLargeHint),
		jitLate:     site(anonImage, JIT, "the runtime could not be read in time to name its code"),
	}
}
