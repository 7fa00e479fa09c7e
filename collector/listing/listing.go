// Package listing sets a method's samples beside its source or its instructions.
//
// A listing starts from a view, so live counters and sessions are alike, and it needs no privilege and no running
// collector. Files are opened with the reader's rights and within a time limit. Whatever becomes of them, every sample
// is in one row.
package listing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/internal/rights"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

const (
	listingTimeout = 8 * time.Second
	// maxListings bounds one user's listings, with those that a hung filesystem keeps from ending.
	maxListings = 4
	// maxListedBuilds is how many images of one method have their files opened.
	maxListedBuilds = 16
	// maxLivePIDs is how many live processes of an image are tried as a route to its file.
	maxLivePIDs = 4
)

// Lister makes listings, a few at a time for each user. It is safe for concurrent use.
type Lister struct {
	debugDirs []string

	mu    sync.Mutex               // guards the fields below
	slots map[uint32]chan struct{} // by reader, so that one user's hung files hold up nobody else
}

// New returns a Lister that looks for debug files in debugDirs too.
func New(debugDirs []string) *Lister {
	return &Lister{debugDirs: debugDirs, slots: map[uint32]chan struct{}{}}
}

func (l *Lister) slotsOf(reader collector.Caller) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slots[reader.UID] == nil {
		l.slots[reader.UID] = make(chan struct{}, maxListings)
	}
	return l.slots[reader.UID]
}

// Request says what to list, and for whom.
type Request struct {
	View   view.View // not filtered by the method, since its callees' samples count towards its totals
	Method view.Match
	Offset uint64           // if Method is nil, what is listed is the function that starts here, with all that is inlined in it
	Reader collector.Caller // with whose rights files are opened
	Fetch  bool             // debuginfod may be asked
}

// samples returns those that have the method or function anywhere on their stack.
func (r Request) samples() view.View {
	if r.Method == nil {
		return r.View.UnderFunction(r.Offset)
	}
	return r.View.Under(r.Method)
}

// Section is one source file or one function of a listing.
type Section struct {
	Title string
	Notes []string // what is missing or doubtful, and why
	Rows  []Row
}

// Row is a line of source or an instruction.
type Row struct {
	view.Weight        // of the samples taken in the method here
	Total       uint64 // the samples taken here, or in what is called or inlined here
	Address     uint64 // of an instruction; 0 if not known
	File        string
	Line        int32 // 0 if not known
	Text        string
	AfterGap    bool // rows are left out before this one
}

// listFunc makes the sections of one build. If files is nil, it gives the sampled rows alone.
type listFunc func(ctx context.Context, b *sampledBuild, files *resolve.Listing) []Section

// list reads files on a goroutine of its own, so that it can give up on them.
func (l *Lister) list(request Request, builds []*sampledBuild, list listFunc) []Section {
	ctx, cancel := context.WithTimeout(context.Background(), listingTimeout)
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
		processes := request.samples().Processes()
		slices.SortFunc(processes, func(a, b view.ProcessRow) int {
			return cmp.Or(cmp.Compare(b.Samples, a.Samples), cmp.Compare(a.PID, b.PID))
		})
		lister := resolve.Lister{Opener: rights.Caller(request.Reader), DebugDirs: l.debugDirs, Fetch: request.Fetch}
		for i := 0; i < len(opened) && ctx.Err() == nil; i++ {
			results <- listRecovering(ctx, lister, opened[i].describe(request.View, processes), opened[i], list)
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
				why = fmt.Sprintf("the files could not be read within %v, so only the sampled rows are shown", listingTimeout)
			}
			listed = withNote(list(ctx, b, nil), why)
		}
		sections = append(sections, listed...)
	}
	return sections
}

// listRecovering keeps a parser's panic over an untrusted file from ending the daemon.
func listRecovering(ctx context.Context, lister resolve.Lister, build resolve.Build, b *sampledBuild, list listFunc) (sections []Section) {
	defer func() {
		if reason := recover(); reason != nil {
			sections = withNote(list(ctx, b, nil), fmt.Sprintf("internal error in reading %s; please report it: %v", b.image, reason))
		}
	}()
	files := lister.Open(build)
	defer files.Close()
	return list(ctx, b, files)
}

func withNote(sections []Section, note string) []Section {
	sections[0].Notes = append(sections[0].Notes, note)
	return sections
}
