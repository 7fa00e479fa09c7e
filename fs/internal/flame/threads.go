package flame

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

const (
	maxThreads     = 1000 // and as many processes, and programs, for the samples of all others
	maxThreadParts = 50_000
)

// thread is a root of the graph by thread. Zero ids and the name [other] stand for several.
type thread struct {
	program  string
	pid, tid int32
	name     string
}

func (a thread) compare(b thread) int {
	return cmp.Or(cmp.Compare(a.program, b.program), cmp.Compare(a.pid, b.pid), cmp.Compare(a.name, b.name), cmp.Compare(a.tid, b.tid))
}

// threadPart is a thread's samples that end in a call or, if beyond is set, in its callees.
type threadPart struct {
	thread, call int32
	beyond       bool
	weight
}

// threadParts is the samples by thread. It is apart from the tree because threads mostly share their stacks: a tree
// with threads for its roots would have room for far fewer.
type threadParts struct {
	threads []thread
	parts   []threadPart // nil if there is one thread
}

func (p *profile) byThread() threadParts {
	var (
		all     []thread // the tasks of both sides
		widths  []float64
		firstOf []int // by side, in all
		samples []iter.Seq2[int, view.StackEnd]
	)
	for side := range p.Stacks {
		tasks, ofTasks := p.Tasks(side)
		firstOf, samples = append(firstOf, len(all)), append(samples, ofTasks)
		for _, task := range tasks {
			if p.scale.Differential { // ids differ between runs
				task.PID, task.TID = 0, 0
			}
			all = append(all, thread{task.Program, task.PID, task.TID, task.Thread})
			widths = append(widths, p.scale.width(weightOf(side, task.Weight)))
		}
	}
	threads, positions := mergeNarrowThreads(all, widths)
	if len(threads) == 1 {
		return threadParts{threads: threads}
	}
	sums := partSums{profile: p, limit: len(p.Calls), nearest: p.nearestKept(len(p.Calls), nil), at: map[uint64]int32{}}
	for side, ofTasks := range samples {
		for task, stack := range ofTasks {
			for sums.add(threadPart{positions[firstOf[side]+task], stack.Call, false, weightOf(side, stack.Weight)}); len(sums.parts) > maxThreadParts; {
				sums.coarsen()
			}
		}
	}
	return threadParts{threads, sums.parts}
}

// mergeNarrowThreads keeps the widest threads, then the widest processes of the rest, and so on. It returns those, and
// the position there of each of all.
func mergeNarrowThreads(all []thread, widths []float64) (kept []thread, positions []int32) {
	isKept := map[thread]bool{}
	for _, merge := range []func(thread) thread{
		func(t thread) thread { return t },
		func(t thread) thread { return thread{program: t.program, pid: t.pid, name: view.OtherName} },
		func(t thread) thread { return thread{program: t.program, name: view.OtherName} },
		func(thread) thread { return thread{program: view.OtherName, name: view.OtherName} },
	} {
		sums := map[thread]float64{}
		for i, t := range all {
			if !isKept[t] {
				all[i] = merge(t)
				sums[all[i]] += widths[i]
			}
		}
		widest := slices.SortedFunc(maps.Keys(sums), func(a, b thread) int {
			if order := cmp.Compare(sums[b], sums[a]); order != 0 {
				return order
			}
			return a.compare(b)
		})
		for _, t := range widest[:min(len(widest), maxThreads)] {
			isKept[t] = true
		}
	}
	kept = slices.SortedFunc(maps.Keys(isKept), thread.compare)
	for _, t := range all {
		position, _ := slices.BinarySearchFunc(kept, t, thread.compare)
		positions = append(positions, int32(position))
	}
	return kept, positions
}

// partSums adds up samples by thread and by call, of which it tells only the first limit apart.
type partSums struct {
	*profile
	limit   int
	nearest []int32
	parts   []threadPart
	at      map[uint64]int32 // in parts
}

func (s *partSums) add(part threadPart) {
	if kept := s.nearest[part.call]; kept != part.call {
		part.call, part.beyond = kept, true
	}
	key := uint64(part.thread)<<33 | uint64(part.call)<<1
	if part.beyond {
		key++
	}
	if i, known := s.at[key]; known {
		s.parts[i].add(part.weight)
	} else {
		s.at[key], s.parts = int32(len(s.parts)), append(s.parts, part)
	}
}

func (s *partSums) coarsen() {
	s.limit = min(s.limit/4, 2*maxThreadParts)
	s.nearest = s.nearestKept(s.limit, s.nearest)
	parts := s.parts
	s.parts = s.parts[:0]
	clear(s.at)
	for _, part := range parts {
		s.add(part)
	}
}
