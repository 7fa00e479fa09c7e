package collector

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

const (
	listingPatience = 8 * time.Second
	// maxListings bounds one user's listings, with those that a hung filesystem keeps from ending.
	maxListings = 4
	// maxListedBuilds is how many images of one method have their files opened.
	maxListedBuilds = 16
	maxAskedPIDs    = 4
)

// Lister sets samples beside a method's source or instructions, for live counters and sessions alike. It needs no
// privilege and no collector.
type Lister struct {
	debugDirs []string

	mu    sync.Mutex
	slots map[uint32]chan struct{} // by reader, so that one user's hung files hold up nobody else
}

// NewLister returns a Lister that looks for debug files in debugDirs too.
func NewLister(debugDirs []string) *Lister {
	return &Lister{debugDirs: debugDirs, slots: map[uint32]chan struct{}{}}
}

func (l *Lister) slotsOf(reader Caller) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots[reader.UID] == nil {
		l.slots[reader.UID] = make(chan struct{}, maxListings)
	}
	return l.slots[reader.UID]
}

// DebugDirs returns the directories that the collector searches for debug files.
func (c *Collector) DebugDirs() []string { return c.config.DebugDirs }

// ListingRequest says what to list, and for whom.
type ListingRequest struct {
	View   view.View // not narrowed to the method, since its callees' samples count towards its totals
	Method view.Match
	Reader Caller // with whose rights files are opened
	Fetch  bool   // debuginfod may be asked
}

// Section is one source file or one function of a listing.
type Section struct {
	Title string
	Notes []string // what is missing or doubtful, and why
	Rows  []ListingRow
}

// ListingRow is a line of source or an instruction.
type ListingRow struct {
	view.Weight        // of the samples taken in the method here
	Total       uint64 // the samples taken here, or in what is called or inlined here
	Address     uint64 // of an instruction; 0 if not known
	File        string
	Line        int32 // 0 if not known
	Text        string
	AfterGap    bool // rows are left out before this one
}

// spot is a place in a method. One that is a line has no address.
type spot struct {
	address uint64
	file    string
	line    int32
}

// sampledBuild is where a method has samples in one build of one image.
type sampledBuild struct {
	image, id string
	total     uint64
	spots     map[spot]*hits
	pids      map[int32]bool
}

type hits struct {
	view.Weight
	total     uint64
	addresses map[uint64]bool
	trace     int // the last one counted, since a recursive method is on its stack many times
}

func (t *hits) row(at spot) ListingRow {
	return ListingRow{Weight: t.Weight, Total: t.total, Address: at.address, File: at.file, Line: at.line}
}

// gather returns the builds in which the method has samples, the one with most first.
func gather(request ListingRequest, spotOf func(view.TraceFrame) spot) []*sampledBuild {
	builds, matches := map[[2]string]*sampledBuild{}, map[string]bool{}
	count := 0
	for trace := range request.View.Under(request.Method).Traces() {
		count++
		for i, frame := range trace.Frames {
			matched, asked := matches[frame.Method]
			if !asked {
				matched = request.Method(frame.Method)
				matches[frame.Method] = matched
			}
			if !matched {
				continue
			}
			key := [2]string{frame.Image, cmp.Or(frame.BuildID, frame.Hash)}
			b := builds[key]
			if b == nil {
				b = &sampledBuild{image: key[0], id: key[1], spots: map[spot]*hits{}, pids: map[int32]bool{}}
				builds[key] = b
			}
			b.pids[trace.PID] = true
			t := b.spots[spotOf(frame)]
			if t == nil {
				t = &hits{addresses: map[uint64]bool{}}
				b.spots[spotOf(frame)] = t
			}
			t.addresses[frame.Address] = true
			if t.trace != count {
				t.trace, t.total, b.total = count, t.total+trace.Samples, b.total+trace.Samples
			}
			if i == len(trace.Frames)-1 {
				t.Samples, t.Value = t.Samples+trace.Samples, t.Value+trace.Value
			}
		}
	}
	return slices.SortedFunc(maps.Values(builds), func(a, b *sampledBuild) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.image, b.image), cmp.Compare(a.id, b.id))
	})
}

// describe adds what the view knows of the processes that ran a build.
func (b *sampledBuild) describe(v view.View, processes []view.ProcessRow) resolve.Build {
	build := resolve.Build{Image: b.image, ID: b.id}
	const maxProcesses = 64 // each is a search
	asked := 0
	for _, row := range processes {
		if row.Other || !b.pids[row.PID] {
			continue
		}
		if asked++; asked > maxProcesses {
			break
		}
		info, known := v.ProcessInfo(row.PID, row.Back)
		if !known {
			continue
		}
		if !info.Start.IsZero() && (build.Started.IsZero() || info.Start.Before(build.Started)) {
			build.Started = info.Start
		}
		if info.End.IsZero() && len(build.PIDs) < maxAskedPIDs {
			// In a session, a process that was alive may since have given its PID to another.
			if now, alive := procs.Describe(row.PID); alive && now.Program == info.Program && now.UID == info.UID {
				build.PIDs = append(build.PIDs, row.PID)
			}
		}
	}
	return build
}

// listFunc makes the sections of one build. Without files, which is then nil, it gives the sampled rows alone.
type listFunc func(ctx context.Context, b *sampledBuild, files *resolve.Listing) []Section

// list reads files on a goroutine of its own, so that it can give up on them.
func (l *Lister) list(request ListingRequest, builds []*sampledBuild, list listFunc) []Section {
	ctx, cancel := context.WithTimeout(context.Background(), listingPatience)
	defer cancel()
	opened := builds[:min(len(builds), maxListedBuilds)]
	results := make(chan []Section, len(opened))
	go func() {
		defer close(results)
		defer func() { _ = recover() }() // of a query; the caller then lists the sampled rows alone
		slots := l.slotsOf(request.Reader)
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return
		}
		processes := request.View.Under(request.Method).Processes()
		slices.SortFunc(processes, func(a, b view.ProcessRow) int {
			return cmp.Or(cmp.Compare(b.Samples, a.Samples), cmp.Compare(a.PID, b.PID))
		})
		shelf := resolve.Shelf{Opener: request.Reader, DebugDirs: l.debugDirs, Fetch: request.Fetch}
		for i := 0; i < len(opened) && ctx.Err() == nil; i++ {
			results <- listGuarded(ctx, shelf, opened[i].describe(request.View, processes), opened[i], list)
		}
	}()

	var sections []Section
	why := fmt.Sprintf("only the %d images with most samples are opened; narrow the view with image/NAME", maxListedBuilds)
	for i, b := range builds {
		var listed []Section
		if i < len(opened) && ctx.Err() == nil {
			select {
			case listed = <-results:
			case <-ctx.Done():
			}
		}
		if listed == nil {
			if i < len(opened) {
				why = fmt.Sprintf("the files could not be read within %v, so only the sampled rows are shown", listingPatience)
			}
			listed = withNote(list(ctx, b, nil), why)
		}
		sections = append(sections, listed...)
	}
	return sections
}

// listGuarded keeps a parser's panic over an untrusted file from ending the daemon.
func listGuarded(ctx context.Context, shelf resolve.Shelf, build resolve.Build, b *sampledBuild, list listFunc) (sections []Section) {
	defer func() {
		if reason := recover(); reason != nil {
			sections = withNote(list(ctx, b, nil), fmt.Sprintf("internal error in reading %s; please report it: %v", b.image, reason))
		}
	}()
	files := shelf.Open(build)
	defer files.Close()
	return list(ctx, b, files)
}

func withNote(sections []Section, note string) []Section {
	sections[0].Notes = append(sections[0].Notes, note)
	return sections
}
