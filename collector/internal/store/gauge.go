package store

import (
	"math/rand/v2"
	"slices"
)

// BlockID tells a sampled block of memory from the other live ones of its process. Its address will do.
type BlockID uint64

// Birth stands for a block whose sample is still to be added. The zero value is none.
type Birth struct {
	process ProcessKey
	id      BlockID
	serial  uint64
}

// Gauge is a store of the samples that are alive: each stays from the birth of its block until that is freed.
//
// Its rows never fold, since their times are what tells a leak. Over its budget it drops some at random, and gives their
// value to the others, so that every total is still an unbiased estimate.
type Gauge struct {
	// Store takes the late names and the facts of processes. Its history has the freed rows too, until a sweep.
	*Store

	values    []uint64 // of each row of the history; 0 once it is freed
	freed     int      // of those
	blocks    map[ProcessKey]map[BlockID]block
	mapped    int // blocks put in the maps since they were made, which never shrink
	births    uint64
	threshold uint64
	random    *rand.Rand
}

type block struct {
	serial uint64
	row    int32   // unborn until the sample is added
	part   float32 // of the sample's value that an unborn block still holds
}

const (
	unborn    = -1
	blockCost = 48 // in a map that is half full
)

// NewGauge returns an empty gauge.
func NewGauge(random rand.Source) *Gauge {
	return &Gauge{Store: New(), blocks: map[ProcessKey]map[BlockID]block{}, random: rand.New(random)}
}

// Born announces a block, in place of any other with its id. It may be freed before its sample is added.
func (g *Gauge) Born(p ProcessKey, id BlockID) Birth {
	g.Free(p, id)
	if g.blocks[p] == nil {
		g.blocks[p] = map[BlockID]block{}
	}
	g.births++
	g.mapped++
	g.blocks[p][id] = block{serial: g.births, row: unborn, part: 1}
	return Birth{p, id, g.births}
}

// Add records the sample of a block, unless that has been freed. A nil sample forgets the block.
func (g *Gauge) Add(birth Birth, sample *Sample) {
	blocks := g.blocks[birth.process]
	b := blocks[birth.id]
	if b.serial != birth.serial || b.row != unborn {
		return
	}
	if sample == nil || scaled(sample.Value, float64(b.part)) == 0 {
		delete(blocks, birth.id)
		return
	}
	g.Store.Add(sample)
	b.row = int32(len(g.values))
	blocks[birth.id], g.values = b, append(g.values, scaled(sample.Value, float64(b.part)))
}

func scaled(value uint64, factor float64) uint64 { return uint64(float64(value)*factor + 0.5) }

// Free ends a block. An id that is not alive is ignored.
func (g *Gauge) Free(p ProcessKey, id BlockID) { g.Reduce(p, id, 0) }

// Reduce says that only a part, from 0 to 1, of what a block held is left.
func (g *Gauge) Reduce(p ProcessKey, id BlockID, part float64) {
	blocks := g.blocks[p]
	b, ok := blocks[id]
	switch {
	case !ok:
	case b.row == unborn && part > 0:
		b.part *= float32(part)
		blocks[id] = b
	case b.row == unborn || !g.setValue(int(b.row), scaled(g.values[b.row], part)):
		delete(blocks, id)
	}
}

// setValue reports whether the row is still alive.
func (g *Gauge) setValue(row int, value uint64) bool {
	if g.values[row] = value; value == 0 {
		g.freed++
	}
	return value > 0
}

// FreeProcess ends all blocks of a process.
func (g *Gauge) FreeProcess(p ProcessKey) {
	for id := range g.blocks[p] {
		g.Free(p, id)
	}
	delete(g.blocks, p)
}

// FreeAll ends all blocks.
func (g *Gauge) FreeAll() {
	for p := range g.blocks {
		g.FreeProcess(p)
	}
}

// Threshold is 0 until samples have been dropped. Then it is the value below which that may have happened.
func (g *Gauge) Threshold() uint64 { return g.threshold }

// Bytes is that of a Store.
func (g *Gauge) Bytes() int { return g.Store.Bytes() + 8*cap(g.values) + blockCost*g.mapped }

// Snapshot returns the samples that are alive.
func (g *Gauge) Snapshot(m Moment) *Snapshot {
	snapshot := &Snapshot{Moment: m, Tables: g.tables.share()} // in no series, as its rows come and go
	snapshot.History = g.liveHistory()
	return snapshot
}

// alive yields the rows that have not been freed, with their present values.
func (g *Gauge) alive(yield func(Row) bool) {
	values := g.values
	for stored := range g.tables.History.From(0) {
		row := *stored
		if row.Value, values = values[0], values[1:]; row.Value > 0 && !yield(row) {
			return
		}
	}
}

func (g *Gauge) liveHistory() (rows History) {
	for row := range g.alive {
		rows.Append(row)
	}
	return rows
}

// Trim drops the freed rows, and more to keep Bytes within the budget. As that of a Store, it never waits: the stacks and
// names that no row needs go in a rebuild, which a later call adopts.
func (g *Gauge) Trim(budget int) (err error) {
	budget = max(budget, MinBudget)
	started, finished := g.Rebuilding()
	if finished {
		if err = g.adoptRebuild(); g.tables.History.Len() != len(g.values) { // it has fallen back to totals
			*g.Store, g.values, g.freed = *New(), nil, 0
			clear(g.blocks)
		}
	} else if started {
		return nil // a sweep would move the rows that it is copying
	}
	// Straight after a rebuild nothing is left to collect, so a store that is still large has too many live samples.
	crowded := finished && g.Bytes() > budget-budget/4
	if crowded {
		g.thin()
	}
	full := crowded || g.Bytes() > nearly(budget)
	if alive := len(g.values) - g.freed; full || g.mapped > 2*alive+chunkLen {
		g.sweep()
	}
	if full {
		g.startRebuild(func(tables *Tables) (*Store, error) { return guarded(func() *Store { return withoutGarbage(tables) }) })
	}
	return err
}

// thin is threshold sampling: a row below the threshold stays with the probability value/threshold, and then stands for
// the threshold. At least a quarter of the rows are expected to go.
func (g *Gauge) thin() {
	alive := slices.Sorted(slices.Values(g.values))[g.freed:]
	if len(alive) < 2 {
		return
	}
	threshold := 2 * alive[len(alive)/2]
	g.threshold = max(g.threshold, threshold)
	for row, value := range g.values {
		switch {
		case value == 0 || value >= threshold:
		case g.random.Uint64N(threshold) < value:
			g.setValue(row, threshold)
		default:
			g.setValue(row, 0)
		}
	}
}

// sweep takes the rows with no value out of the history, and their blocks out of the maps.
func (g *Gauge) sweep() {
	g.tables.History = g.liveHistory()
	moved, values := make([]int32, len(g.values)), make([]uint64, 0, len(g.values)-g.freed)
	for row, value := range g.values {
		if moved[row] = int32(len(values)); value > 0 {
			values = append(values, value)
		}
	}
	g.mapped = 0
	for p, old := range g.blocks {
		blocks := map[BlockID]block{}
		for id, b := range old {
			if b.row == unborn {
				blocks[id] = b
			} else if g.values[b.row] > 0 {
				b.row = moved[b.row]
				blocks[id] = b
			}
		}
		if g.blocks[p], g.mapped = blocks, g.mapped+len(blocks); len(blocks) == 0 {
			delete(g.blocks, p)
		}
	}
	g.values, g.freed = values, 0
}

// withoutGarbage returns a store with the same history, and only the entries that it needs.
func withoutGarbage(tables *Tables) *Store {
	kept := &marks{tables: tables}
	for row := range tables.History.From(0) {
		kept.row(row, rowBytes)
	}
	kept.newestHolders()
	kept.countForgotten()
	return compact(kept)
}
