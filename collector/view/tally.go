package view

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

func (w Weight) minus(less Weight) Weight {
	return Weight{w.Samples - less.Samples, w.Value - less.Value}
}

func weightOf(row *store.Row) Weight { return Weight{row.Count(), row.Value} }

// tally adds up weights by a table's ids, and remembers the order in which they first came.
type tally[ID ~uint32] struct {
	weights []Weight
	order   []ID
}

func newTally[ID ~uint32](ids int) *tally[ID] { return &tally[ID]{weights: make([]Weight, ids)} }

func (t *tally[ID]) add(id ID, more Weight) {
	w := &t.weights[id]
	if *w == (Weight{}) {
		t.order = append(t.order, id)
	}
	w.add(more)
}

func (t *tally[ID]) reset() {
	for _, id := range t.order {
		t.weights[id] = Weight{}
	}
	t.order = t.order[:0]
}

// inOrder lists by id all that have weight, however it was added.
func (t *tally[ID]) inOrder() *tally[ID] {
	t.order = slices.Grow(t.order[:0], len(t.weights))
	for id, weight := range t.weights {
		if weight != (Weight{}) {
			t.order = append(t.order, ID(id))
		}
	}
	return t
}

func (t *tally[ID]) all(yield func(ID, Weight) bool) {
	for _, id := range t.order {
		if !yield(id, t.weights[id]) {
			return
		}
	}
}

// byTask returns a tally that must not be added to. A folded sample may count for the task that it had before, which
// differs only in its TID.
func (q *query) byTask() *tally[store.TaskID] {
	if !q.hasRunningSums() {
		return q.byThread()
	}
	return (&tally[store.TaskID]{weights: sumOf[summarySums](q).tasks}).inOrder()
}

// byThread is byTask with the TIDs as they are now.
func (q *query) byThread() *tally[store.TaskID] {
	tasks := newTally[store.TaskID](q.Tasks.Len())
	q.scanRuns(func(rows []store.Row, _ bool) { addByTask(tasks, rows) })
	return tasks
}

func addByTask(tasks *tally[store.TaskID], rows []store.Row) {
	for i := range rows {
		tasks.add(rows[i].Task, weightOf(&rows[i]))
	}
}

func (q *query) byStack() *tally[store.StackID] {
	stacks := newTally[store.StackID](q.Stacks.Len())
	q.scanRuns(func(rows []store.Row, _ bool) { addByStack(stacks.weights, rows) })
	return stacks.inOrder()
}

func addByStack(weights []Weight, rows []store.Row) {
	for i := range rows {
		weights[rows[i].Stack].add(weightOf(&rows[i]))
	}
}

func (q *query) byLeaf() *tally[store.LocationID] {
	leaves := newTally[store.LocationID](q.Locations.Len())
	for stack, weight := range q.byStack().all {
		leaves.weights[q.Leaf(stack)].add(weight)
	}
	return leaves.inOrder()
}

// leaves yields innermost locations and their weights, in batches, which it reuses. A sparse query has one for each row.
func (q *query) leaves(yield func([]store.LocationID, []Weight) bool) {
	const batch = 512
	leaves, weights, more := make([]store.LocationID, 0, batch), make([]Weight, 0, batch), true
	flush := func() {
		if q.sparse { // it has stacks so far. A pass for each link lets the cache misses overlap.
			for i, stack := range leaves {
				leaves[i] = store.LocationID(q.Stacks.At(store.StackID(stack)).Node)
			}
			for i, node := range leaves {
				leaves[i] = q.Nodes.At(store.NodeID(node)).Location
			}
		}
		more, leaves, weights = more && yield(leaves, weights), leaves[:0], weights[:0]
	}
	add := func(id store.LocationID, weight Weight) {
		if weight == (Weight{}) {
			return
		} else if leaves, weights = append(leaves, id), append(weights, weight); len(leaves) == batch {
			flush()
		}
	}
	if q.sparse {
		q.scanRuns(func(rows []store.Row, _ bool) {
			for i := range rows {
				add(store.LocationID(rows[i].Stack), weightOf(&rows[i]))
			}
		})
	} else {
		for leaf, weight := range q.byLeaf().all {
			add(leaf, weight)
		}
	}
	flush()
}

// grouping builds rows that are told apart by a key.
type grouping[Key comparable, Row any] struct {
	rows []Row
	at   map[Key]int
}

// row returns the row for key, which starts as fresh. The pointer holds until the next call.
func (g *grouping[Key, Row]) row(key Key, fresh Row) *Row {
	i, ok := g.at[key]
	if !ok {
		if g.at == nil {
			g.at = make(map[Key]int)
		}
		i = len(g.rows)
		g.at[key], g.rows = i, append(g.rows, fresh)
	}
	return &g.rows[i]
}
