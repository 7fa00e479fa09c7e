package report

import (
	"hash/maphash"
	"math"
	"path"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

// rowKey stays the same across runs and rebuilds, where PIDs and directories differ.
type rowKey struct{ image, name string }

// keyedRows is one side of a comparison.
type keyedRows struct {
	rowList
	entry func(i int) keyedWeight
}

type keyedWeight struct {
	key rowKey
	view.Weight
	total uint64 // its value with that of its callees
}

func withKeys(rows []row, keys []string) keyedRows {
	return keyedRows{listOf(rows), func(i int) keyedWeight { return keyedWeight{rowKey{name: keys[i]}, rows[i].Weight, rows[i].Value} }}
}

func byLastCell(rowsIn func(view.View) []row) func(view.View) keyedRows {
	return func(v view.View) keyedRows {
		rows := rowsIn(v)
		keys := make([]string, len(rows))
		for i, r := range rows {
			keys[i], rows[i].cells = r.cells[len(r.cells)-1], r.cells[len(r.cells)-1:]
		}
		return withKeys(rows, keys)
	}
}

func methodKeys(v view.View) keyedRows {
	count, withPath := v.MethodIndex()
	method := func(i int) view.MethodRow {
		m := withPath(i)
		m.Image = path.Base(m.Image)
		return m
	}
	return keyedRows{methodList(count, method), func(i int) keyedWeight {
		m := method(i)
		return keyedWeight{rowKey{m.Image, m.Method}, m.Weight, m.Total.Value}
	}}
}

// imageKeys shows an image's full path, unless several share its base name and so its row.
func imageKeys(v view.View) keyedRows {
	images := v.Images()
	sharing := map[string]int{}
	for _, image := range images {
		sharing[path.Base(image.Path)]++
	}
	var (
		rows []row
		keys []string
	)
	for _, image := range images {
		name, shown := path.Base(image.Path), image.Path
		if sharing[name] > 1 {
			shown = name
		}
		rows, keys = append(rows, row{Weight: image.Weight, cells: []string{shown}, path: atName("image", name)}), append(keys, name)
	}
	return withKeys(rows, keys)
}

// pairs is the rows of both sides, merged by key. It numbers those of the base after the others. A key is shown as its first row.
type pairs struct {
	now, base keyedRows
	firsts    []int32
	next      []int32 // by row, another of its key; 0 for none
}

// change is the rows of one key, now and in the base.
type change struct {
	view.Weight
	base             view.Weight
	total, baseTotal uint64
}

func pair(now, base keyedRows) *pairs {
	p := &pairs{now, base, make([]int32, 0, now.len+base.len), make([]int32, now.len+base.len)}
	// A map by key would take five times the memory. A key whose hash is taken has the next that is free.
	byHash, seed := make(map[uint32]int32, max(now.len, base.len)), maphash.MakeSeed()
	for i := range int32(len(p.next)) {
		key := p.entry(i).key
		for hash := uint32(maphash.Comparable(seed, key)); ; hash++ {
			if first, taken := byHash[hash]; !taken {
				byHash[hash], p.firsts = i, append(p.firsts, i)
				break
			} else if p.entry(first).key == key {
				p.next[i], p.next[first] = p.next[first], i
				break
			}
		}
	}
	return p
}

func (p *pairs) sideOf(row int32) (*keyedRows, int) {
	if int(row) < p.now.len {
		return &p.now, int(row)
	}
	return &p.base, int(row) - p.now.len
}

func (p *pairs) entry(row int32) keyedWeight {
	side, i := p.sideOf(row)
	return side.entry(i)
}

// change takes a position in firsts.
func (p *pairs) change(key int) (c change) {
	for row := p.firsts[key]; ; row = p.next[row] {
		if e := p.entry(row); int(row) < p.now.len {
			c.Weight, c.total = plus(c.Weight, e.Weight), c.total+e.total
		} else {
			c.base, c.baseTotal = plus(c.base, e.Weight), c.baseTotal+e.total
		}
		if p.next[row] == 0 {
			return c
		}
	}
}

// lines lays out the keys that deltas shows, the largest changes first. Its second figure breaks ties.
func (p *pairs) lines(names []text.Column, deltas func(change) (first, second float64, shown bool), numbers func(change, *text.Row)) text.Rows {
	rows := rowList{
		len(p.firsts),
		func(key int) sortKey {
			first, second, _ := deltas(p.change(key))
			side, i := p.sideOf(p.firsts[key])
			return sortKey{first: sizeOfChange(first), second: sizeOfChange(second), name: side.key(i).name}
		},
		func(key int, buffer []string) row {
			side, i := p.sideOf(p.firsts[key])
			return side.at(i, buffer)
		},
		func(key int) string {
			side, i := p.sideOf(p.firsts[key])
			return side.path(i)
		},
	}
	isShown := func(key int) bool {
		_, _, shown := deltas(p.change(key))
		return shown
	}
	return rows.ranked(names, isShown).lines(func(key int, _ view.Weight, line *text.Row) {
		c := p.change(key)
		line.Value = c.Value
		numbers(c, line)
	})
}

// sizeOfChange grows with a change's magnitude, and is larger for an increase than for a decrease of the same.
func sizeOfChange(delta float64) uint64 {
	size := math.Float64bits(delta) << 1 // without the sign
	if delta > 0 {
		size++
	}
	return size
}
