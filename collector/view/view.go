// Package view answers questions about a set of samples, in the same way for a live counter and a saved one.
//
// A [View] is a small immutable value. Filtering it runs no query, and each filter intersects with those before.
// Their order does not matter, except that those after [View.Own] or [View.From] see the stacks that it has shortened.
// The methods that return rows scan the samples on the caller's goroutine. Rows come in no stated order and, except
// for callers and callees, add up to the [Summary]: what a table cannot attribute is its one row marked Other.
package view

import (
	"math"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// View is a set of samples. The zero View is empty.
type View struct {
	snapshot     *store.Snapshot
	latestFolded func() store.Time // of the snapshot's totals; found once for all its views
	viewers      []uint32

	processes     []processName
	threads, cpus []int32
	timeRanges    []timeRange
	programs      []Match
	labels        []labelFilter

	cuts           []cut
	stackSelection // of the stacks as the last cut leaves them
}

// stackSelection is the filters that ask about stacks.
type stackSelection struct {
	tiers                     []Tier
	images, methods, under    []Match
	functions, underFunctions []uint64
}

func (s *stackSelection) filters() int {
	return len(s.tiers) + len(s.images) + len(s.methods) + len(s.under) + len(s.functions) + len(s.underFunctions)
}

// Match selects names. A query asks it once for each distinct name, and only about names that the viewer may see.
type Match func(name string) bool

type processName struct {
	pid  int32
	back int
}

// timeRange is a range of time that excludes its end.
type timeRange struct{ from, to store.Time }

// Of returns the view of all samples of a snapshot. It is for the collector, which alone has those; others get their
// views from its profiles.
//
// Deprecated: plumbing between proffs's own packages.
func Of(snapshot *store.Snapshot) View {
	return View{snapshot: snapshot, latestFolded: sync.OnceValue(func() store.Time {
		latest := store.Time(math.MinInt64)
		for row := range snapshot.Totals.All {
			latest = max(latest, row.Time)
		}
		return latest
	})}
}

// with appends without touching the views that share list.
func with[T any](list []T, item T) []T { return append(slices.Clip(list), item) }

// SeenBy keeps that user's own processes, except private ones, and shows kernel frames as one [kernel] frame.
// It applies before every filter, wherever it is called.
func (v View) SeenBy(uid uint32) View { v.viewers = with(v.viewers, uid); return v }

// Process keeps one process: the newest holder of pid if back is 0, the one before if it is 1, and so on.
func (v View) Process(pid int32, back int) View {
	v.processes = with(v.processes, processName{pid, back})
	return v
}

// Program keeps the processes whose latest name matches.
func (v View) Program(m Match) View { v.programs = with(v.programs, m); return v }

// Thread keeps the samples of one thread id.
func (v View) Thread(tid int32) View { v.threads = with(v.threads, tid); return v }

// ThreadName keeps the samples whose thread had a matching name when they were taken.
func (v View) ThreadName(m Match) View { return v.Label(label.Thread, m) }

// Cgroup keeps the samples whose cgroup's path matches.
func (v View) Cgroup(m Match) View { return v.Label(label.Cgroup, m) }

// CPU keeps the samples taken on one CPU.
func (v View) CPU(n int32) View { v.cpus = with(v.cpus, n); return v }

// ImagePath keeps the samples whose innermost frame is in an image whose full path matches.
func (v View) ImagePath(m Match) View { v.images = with(v.images, m); return v }

// ImageBase is ImagePath for the last element of the path. m is called once for each image, even if several end alike.
func (v View) ImageBase(m Match) View {
	return v.ImagePath(func(image string) bool { return m(path.Base(image)) })
}

// Method keeps the samples whose innermost frame matches.
func (v View) Method(m Match) View { v.methods = with(v.methods, m); return v }

// Under keeps the samples with a matching frame anywhere on the stack.
func (v View) Under(m Match) View { v.under = with(v.under, m); return v }

// Tier keeps the samples whose innermost frame is of that tier.
func (v View) Tier(t Tier) View { v.tiers = with(v.tiers, t); return v }

// Last keeps the samples taken at most d before the snapshot's end.
func (v View) Last(d time.Duration) View {
	v.timeRanges = with(v.timeRanges, timeRange{v.data().End - store.Time(max(d, 0)), math.MaxInt64})
	return v
}

// Between keeps the samples from one Unix second up to, and not including, another.
func (v View) Between(fromUnix, toUnix int64) View {
	v.timeRanges = with(v.timeRanges, timeRange{v.startOfSecond(fromUnix), v.startOfSecond(toUnix)})
	return v
}

// During keeps the samples of a period. The zero time leaves that end open.
func (v View) During(p Period) View {
	when, origin := timeRange{math.MinInt64, math.MaxInt64}, v.wallTime(0)
	if !p.From.IsZero() {
		when.from = store.Time(p.From.Sub(origin))
	}
	if !p.To.IsZero() {
		when.to = store.Time(p.To.Sub(origin))
	}
	v.timeRanges = with(v.timeRanges, when)
	return v
}

// Span returns the Since and End of the view's [Summary], without its scan.
func (v View) Span() Period { return Period{v.wallTime(v.data().Since), v.wallTime(v.data().End)} }

func (v View) data() *store.Snapshot {
	if v.snapshot == nil {
		return &store.Snapshot{}
	}
	return v.snapshot
}

// startOfSecond saturates, as users may ask for any second.
func (v View) startOfSecond(unix int64) store.Time {
	const perSecond = int64(time.Second)
	origin := time.Unix(0, v.data().WallOffset)
	return store.Time(time.Unix(min(max(unix, -100*perSecond), 100*perSecond), 0).Sub(origin))
}

func (v View) wallTime(t store.Time) time.Time {
	return time.Unix(0, v.data().WallOffset).Add(time.Duration(t))
}
