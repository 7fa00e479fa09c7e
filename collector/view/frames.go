package view

import "github.com/proffs/proffs/collector/internal/store"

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
	live                     *store.Snapshot // one of a series that has the same locations, or nil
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

// newFrames looks up each site when it is asked for, until expect says otherwise.
func newFrames(s *store.Snapshot, hideKernel bool) *frames {
	first := store.MethodID(s.Methods.Len())
	return &frames{
		Snapshot: s, hideKernel: hideKernel, inlined: make([]frameCode, 1),
		truncated: codeOf(first+truncatedMarker, NoTier), other: codeOf(first+otherMarker, NoTier), kernel: codeOf(first+kernelMarker, Kernel),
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

// imageKey is the same for methods of one image.
func (f *frames) imageKey(id store.MethodID) uint64 {
	if marker := int(id) - f.Methods.Len(); marker >= 0 {
		return uint64(marker)
	}
	return markers + uint64(f.Methods.At(id).Image)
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

// innermostOf returns the innermost frame of each location. It takes a pass for each link, so that cache misses overlap.
// Until the last, codes holds the ids that the links give.
func (f *frames) innermostOf(locations []store.LocationID, buffer []frameCode) []frameCode {
	codes := buffer[:0]
	for _, id := range locations {
		codes = append(codes, frameCode(f.innermost(f.Locations.At(id))))
	}
	for i, frame := range codes {
		codes[i] = frameCode(f.Frames.At(store.FrameID(frame)).Method)
	}
	for i, method := range codes {
		codes[i], _ = f.shownAs(f.Locations.At(locations[i]), store.MethodID(method))
	}
	return codes
}

// shownAs returns a location's innermost frame, given its method, and whether a marker takes the place of all its frames.
func (f *frames) shownAs(l *store.LocationEntry, method store.MethodID) (code frameCode, isMarker bool) {
	switch {
	case l.Detail == store.TierOnly:
		return codeOf(f.other.method(), l.Tier), true
	case f.hideKernel && f.hidden(l):
		return f.kernel, true
	}
	return codeOf(method, l.Tier), false
}

func (f *frames) newSite(id store.LocationID) site {
	l := f.Locations.At(id)
	first := f.innermost(l)
	code, isMarker := f.shownAs(l, f.Frames.At(first).Method)
	s := site{innermost: code}
	if !isMarker && first < l.Physical() {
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
