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

// threadSamples is the samples by thread. They are apart from the tree because threads mostly share their stacks: a tree
// with threads for its roots would have room for far fewer.
type threadSamples struct {
	threads  []thread
	samples  []iter.Seq[view.TaskStack] // by side
	threadOf [][]int32                  // by side and task
}

func (p *profile) byThread() (t threadSamples) {
	var (
		all     []thread // the tasks of both sides
		widths  []float64
		firstOf []int // by side, in all
	)
	for side := range p.sides {
		tasks, ofTasks := p.Tasks(side)
		firstOf, t.samples = append(firstOf, len(all)), append(t.samples, ofTasks)
		for _, task := range tasks {
			if p.scale.Differential { // ids differ between runs
				task.PID, task.TID = 0, 0
			}
			all = append(all, thread{task.Program, task.PID, task.TID, task.Thread})
			widths = append(widths, p.scale.width(weightOf(side, task.Weight)))
		}
	}
	var positions []int32
	t.threads, positions = mergeNarrowThreads(all, widths)
	for _, first := range firstOf {
		t.threadOf = append(t.threadOf, positions[first:])
	}
	return t
}

// mostParts bounds the rows that so many threads can have.
func (p *profile) mostParts(threads int) int {
	if threads == 1 {
		return 0
	}
	return int(min(maxThreadParts, uint64(threads*p.MostEnds), p.total.samples+p.baseSamples))
}

// threadRows returns the rows of each thread, or none if there is one.
func (d *draft) threadRows(t threadSamples) [][]row {
	rows := make([][]row, len(t.threads))
	if len(t.threads) == 1 {
		return rows
	}
	sums := newPartSums(d, d.mostParts(len(t.threads)))
	for side, samples := range t.samples {
		sums.addSamples(side, samples, t.threadOf[side])
	}
	counts, all := make([]int, len(rows)), make([]row, len(sums.parts))
	for _, part := range sums.parts {
		counts[part.thread]++
	}
	for thread, count := range counts {
		rows[thread], all = all[:0:count], all[count:]
	}
	for _, part := range sums.parts {
		node := part.node()
		if part.isBeyond() {
			node = d.gap(node)
		}
		rows[part.thread] = append(rows[part.thread], row{node, part.weight})
	}
	return rows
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
