package view

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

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

func (q *query) byTask() *tally[store.TaskID] {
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
	if q.sparse {
		q.scan(func(row *store.Row, _ bool) { stacks.add(row.Stack, weightOf(row)) })
		slices.Sort(stacks.order)
		return stacks
	}
	q.scanRuns(func(rows []store.Row, _ bool) { addByStack(stacks.weights, rows) })
	return stacks.inOrder()
}

func addByStack(weights []Weight, rows []store.Row) {
	for i := range rows {
		weights[rows[i].Stack].add(weightOf(&rows[i]))
	}
}

func (q *query) byLeaf() *tally[store.LocationID] {
	stacks, leaves := q.byStack(), newTally[store.LocationID](q.Locations.Len())
	for _, stack := range stacks.order {
		leaves.weights[q.Leaf(stack)].add(stacks.weights[stack])
	}
	return leaves.inOrder()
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
