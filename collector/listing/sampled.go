package listing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/resolve"
)

// position is a place in a method. In a source listing it has no address.
type position struct {
	address uint64
	file    string
	line    int32
}

// buildKey tells one build of an image from another.
type buildKey struct {
	image, id string
	digest    uint64
}

// sampledBuild is where a method has samples in one build of one image.
type sampledBuild struct {
	buildKey
	total     uint64
	positions map[position]*hits
	pids      map[int32]bool
	cut       bool // see view.Trace.Cut
}

type hits struct {
	view.Weight
	total     uint64
	addresses map[uint64]bool
	trace     int // the last one counted, since a recursive method is on its stack many times
}

func (t *hits) row(at position) Row {
	return Row{Weight: t.Weight, Total: t.total, Address: at.address, File: at.file, Line: at.line}
}

// matcher returns the test for the frames that are listed.
func (r Request) matcher() func(*view.TraceFrame) bool {
	if r.Method == nil {
		return func(frame *view.TraceFrame) bool { return frame.Offset != 0 && frame.Offset == r.Offset }
	}
	matches := map[string]bool{}
	return func(frame *view.TraceFrame) bool {
		matched, asked := matches[frame.Method]
		if !asked {
			matched = r.Method(frame.Method)
			matches[frame.Method] = matched
		}
		return matched
	}
}

// sampledIn reports whether a sample was taken in a listed frame, given the frames inside that.
func (r Request) sampledIn(inner []view.TraceFrame) bool {
	return len(inner) == 0 || r.Method == nil && !slices.ContainsFunc(inner, func(f view.TraceFrame) bool { return !f.Inlined })
}

// sampledBuilds returns the builds in which the method has samples, the one with most first.
func sampledBuilds(request Request, positionOf func(view.TraceFrame) position) []*sampledBuild {
	builds, matches := map[buildKey]*sampledBuild{}, request.matcher()
	count := 0
	for trace := range request.samples().Traces() {
		count++
		for i, frame := range trace.Frames {
			if !matches(&frame) {
				continue
			}
			key := buildKey{frame.Image, cmp.Or(frame.BuildID, frame.Hash), frame.Digest}
			b := builds[key]
			if b == nil {
				b = &sampledBuild{buildKey: key, positions: map[position]*hits{}, pids: map[int32]bool{}}
				builds[key] = b
			}
			b.pids[trace.PID], b.cut = true, trace.Cut
			t := b.positions[positionOf(frame)]
			if t == nil {
				t = &hits{addresses: map[uint64]bool{}}
				b.positions[positionOf(frame)] = t
			}
			t.addresses[frame.Address] = true
			if t.trace != count {
				t.trace, t.total, b.total = count, t.total+trace.Samples, b.total+trace.Samples
			}
			if request.sampledIn(trace.Frames[i+1:]) {
				t.Samples, t.Value = t.Samples+trace.Samples, t.Value+trace.Value
			}
		}
	}
	return slices.SortedFunc(maps.Values(builds), func(a, b *sampledBuild) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.image, b.image), cmp.Compare(a.id, b.id), cmp.Compare(a.digest, b.digest))
	})
}

// describe adds what the view knows of the processes that ran a build.
func (b *sampledBuild) describe(v view.View, processes []view.ProcessRow) resolve.Build {
	build := resolve.Build{Image: b.image, ID: b.id, Digest: b.digest}
	const maxProcesses = 64 // each ProcessInfo scans all processes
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
		if info.End.IsZero() && len(build.PIDs) < maxLivePIDs {
			// In a session, a process that was alive may since have given its PID to another.
			if now, alive := procs.Describe(row.PID); alive && now.Program == info.Program && now.UID == info.UID {
				build.PIDs = append(build.PIDs, row.PID)
			}
		}
	}
	return build
}
