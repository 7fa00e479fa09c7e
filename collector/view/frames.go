package view

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// frameCode is a frame as a method and a tier in one word.
type frameCode uint32

const tierBits = 3

func codeOf(method store.MethodID, tier Tier) frameCode {
	return frameCode(method)<<tierBits | frameCode(tier)
}

func (c frameCode) method() store.MethodID { return store.MethodID(c >> tierBits) }

func (c frameCode) tier() Tier { return Tier(c & (1<<tierBits - 1)) }

// Markers are frames that have no entry in a snapshot. Their ids follow those of its methods.
const (
	truncatedMarker = iota
	otherMarker
	kernelMarker
	markers
)

// frames turns a snapshot's locations into the frames that one viewer sees. Every query gets its frames here, so this
// is the one place that hides the kernel and expands inlined functions.
type frames struct {
	*store.Snapshot
	hideKernel               bool
	truncated, other, kernel frameCode
	sites                    []site                   // by location
	recent                   *[recentSites]recentSite // in the place of sites, for a sparse query
	misses                   int                      // of recent, and those before it is made
	inlined                  []frameCode
}

// site is the frames of a location. Most have one, which is then all that a walk has to load.
type site struct {
	innermost frameCode
	outer     uint32 // inlined[outer] is the number of further frames, and they follow; 0 if there are none
}

// recentSite is a slot of a cache. A table of all sites would be most of what a sparse query allocates.
type recentSite struct {
	site
	after store.LocationID // its location, plus one
}

const recentSites = 1 << 14

func newFrames(s *store.Snapshot, hideKernel, sparse bool) *frames {
	first := store.MethodID(s.Methods.Len())
	f := &frames{
		Snapshot: s, hideKernel: hideKernel, inlined: make([]frameCode, 1),
		truncated: codeOf(first+truncatedMarker, NoTier), other: codeOf(first+otherMarker, NoTier), kernel: codeOf(first+kernelMarker, Kernel),
	}
	if !sparse {
		f.fillSites()
	}
	return f
}

func (f *frames) fillSites() {
	f.sites, f.inlined = make([]site, f.Locations.Len()), slices.Grow(f.inlined, f.Locations.Len())
	for id := range store.LocationID(len(f.sites)) { // in order, which is far quicker than each on its first use
		f.sites[id] = f.newSite(id)
	}
}

// expect prepares for so many lookups of sites. A pass over all locations is quicker than missing the cache for many.
func (f *frames) expect(lookups int) {
	if f.sites == nil && lookups > f.Locations.Len()/4 {
		f.fillSites()
	}
}

func (f *frames) methodCount() int { return f.Methods.Len() + markers }

func (f *frames) marker(marker int) frameCode {
	return [markers]frameCode{f.truncated, f.other, f.kernel}[marker]
}

func (f *frames) names(id store.MethodID) (image, method string) {
	if marker := int(id) - f.Methods.Len(); marker >= 0 {
		name := [markers]string{TruncatedName, OtherName, KernelName}[marker]
		return name, name
	}
	entry := f.Methods.At(id)
	return f.Texts.At(entry.Image), f.Texts.At(entry.Name)
}

// hidden reports whether a location is shown as [kernel]. The frames that give the reason for a wait are not
// hidden, since they describe only the viewer's own process.
func (f *frames) hidden(l *store.LocationEntry) bool {
	if !f.hideKernel || l.Tier != Kernel || l.Detail == store.TierOnly {
		return false
	}
	_, method := f.names(f.Frames.At(l.First).Method)
	return !isWaitState(method)
}

// isWaitState reports whether a name is that of the innermost frame of a wait, which says why the thread was off the CPU.
func isWaitState(method string) bool {
	return method == "[sleep]" || method == "[disk]" || method == "[runnable]"
}

// innermost returns the first of a location's frames that is shown.
func (f *frames) innermost(l *store.LocationEntry) store.FrameID {
	if f.Inline {
		return l.First
	}
	return l.Physical()
}

func (f *frames) site(id store.LocationID) site {
	if f.sites == nil {
		return f.cachedSite(id)
	}
	return f.sites[id]
}

func (f *frames) cachedSite(id store.LocationID) site {
	if f.recent == nil {
		if f.misses++; f.misses < recentSites/4 { // a query of innermost frames alone is not worth the cache
			return f.newSite(id)
		}
		f.recent = new([recentSites]recentSite)
	}
	slot := &f.recent[id%recentSites]
	if slot.after != id+1 {
		*slot = recentSite{f.newSite(id), id + 1}
		if f.misses++; f.misses > f.Locations.Len() { // each adds to inlined, and by now they have cost what the whole table does
			f.fillSites()
		}
	}
	return slot.site
}

// outer returns a site's frames after the innermost.
func (f *frames) outer(s site) []frameCode { return f.inlined[s.outer+1:][:f.inlined[s.outer]] }

func (f *frames) newSite(id store.LocationID) site {
	l := f.Locations.At(id)
	first := f.innermost(l)
	s := site{codeOf(f.Frames.At(first).Method, l.Tier), 0}
	switch {
	case l.Detail == store.TierOnly:
		s.innermost = codeOf(f.other.method(), l.Tier)
	case f.hidden(l):
		s.innermost = f.kernel
	case first < l.Physical():
		s.outer = uint32(len(f.inlined))
		f.inlined = append(f.inlined, frameCode(l.Physical()-first))
		for frame := first + 1; frame <= l.Physical(); frame++ {
			f.inlined = append(f.inlined, codeOf(f.Frames.At(frame).Method, l.Tier))
		}
	}
	return s
}

// walk returns a stack's frames in buffer, innermost first, with the marker that it starts with, if any, last.
func (f *frames) walk(stack store.StackID, buffer []frameCode) []frameCode {
	codes, id := buffer[:0], f.Stacks.At(stack).Node
	for !id.IsRoot() {
		node := f.Nodes.At(id)
		id = node.Parent
		s := f.site(node.Location)
		if s.innermost == f.kernel && len(codes) > 0 && codes[len(codes)-1] == f.kernel {
			continue
		}
		codes = append(codes, s.innermost)
		if s.outer != 0 {
			codes = append(codes, f.outer(s)...)
		}
	}
	switch id {
	case store.TruncatedRoot:
		codes = append(codes, f.truncated)
	case store.OtherRoot:
		codes = append(codes, f.other)
	}
	return codes
}
