package flame

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/proffs/proffs/collector/view"
)

const maxThreads = 1000 // and as many processes, and programs, for the samples of all others

// thread is a root of the graph by thread. Zero ids and the name [other] stand for several.
type thread struct {
	program  string
	pid, tid int32
	name     string
}

func (a thread) compare(b thread) int {
	return cmp.Or(cmp.Compare(a.program, b.program), cmp.Compare(a.pid, b.pid), cmp.Compare(a.name, b.name), cmp.Compare(a.tid, b.tid))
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
		samples []iter.Seq[view.TaskStack]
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
	sums := newPartSums(p)
	for side, ofTasks := range samples {
		threadOf, places := positions[firstOf[side]:], sums.places[side]
		for some := range ofTasks {
			for sums.add(threadPart{threadOf[some.Task], places[some.Stack], weightOf(side, some.Weight)}); sums.count > maxThreadParts; {
				sums.coarsen()
			}
		}
	}
	return threadParts{threads, sums.take(nil)}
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
