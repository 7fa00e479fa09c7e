package view

import (
	"math/bits"

	"github.com/proffs/proffs/collector/internal/store"
)

// oncePerStack adds a stack's weight to a method only once, however often the method is on that stack.
type oncePerStack struct {
	counts []stackCount
	order  []store.MethodID
}

type stackCount struct {
	Weight
	after store.StackID // the last stack added, plus one
}

func newOncePerStack(f *frames) *oncePerStack {
	return &oncePerStack{counts: make([]stackCount, f.methodCount())}
}

func (o *oncePerStack) add(method store.MethodID, stack store.StackID, weight Weight) {
	if count := &o.counts[method]; count.after != stack+1 {
		if count.after == 0 {
			o.order = append(o.order, method)
		}
		count.after = stack + 1
		count.add(weight)
	}
}

// Methods returns a row for each method on any stack.
func (v View) Methods() []MethodRow {
	count, row := v.MethodIndex()
	rows := make([]MethodRow, count)
	for i := range rows {
		rows[i] = row(i)
	}
	return rows
}

// MethodIndex is Methods in a third of the memory: it makes each row when that is asked for.
//
// Deprecated: plumbing between proffs's own packages.
func (v View) MethodIndex() (count int, row func(i int) MethodRow) {
	q := v.query()
	f, weights := newFrames(q.Snapshot, false), sumOf[methodSums](q) // f is only for names
	ids := make([]store.MethodID, 0, len(weights.total))
	for id, total := range weights.total {
		if total != (Weight{}) {
			ids = append(ids, store.MethodID(id))
		}
	}
	return len(ids), func(i int) MethodRow {
		id := ids[i]
		image, method := f.names(id)
		return MethodRow{weights.self[id], weights.total[id], image, method, id == f.other.method()}
	}
}

// Callers returns the methods that directly call a matching one. A sample counts once for each of them.
func (v View) Callers(m Match) []CallRow { return v.neighbours(m, +1) }

// Callees returns the methods that a matching one directly calls. A sample counts once for each of them.
func (v View) Callees(m Match) []CallRow { return v.neighbours(m, -1) }

func (v View) neighbours(m Match, outwards int) []CallRow {
	q := v.query()
	f := q.frames()
	matcher, found := f.matcher(nil, []Match{m}), newOncePerStack(f)
	var codes []frameCode
	for stack, weight := range q.byStack().all {
		codes = f.walk(stack, codes)
		for i, code := range codes {
			if next := i + outwards; matcher.evaluate(code) == accepted && next >= 0 && next < len(codes) {
				found.add(codes[next].method(), stack, weight)
			}
		}
	}
	var rows []CallRow
	for _, id := range found.order {
		image, method := f.names(id)
		rows = append(rows, CallRow{found.counts[id].Weight, image, method, id == f.other.method()})
	}
	return rows
}

// Images returns a row for each image that samples were taken in.
func (v View) Images() []ImageRow {
	var images grouping[string, ImageRow]
	for _, s := range sumOf[imageSums](v.query()) {
		images.row(s.image, ImageRow{Path: s.image, Other: s.image == OtherName}).add(s.Weight)
	}
	return images.rows
}

// Tiers returns a row for each tier that samples were taken in.
func (v View) Tiers() []TierRow {
	var tiers grouping[Tier, TierRow]
	for _, s := range sumOf[imageSums](v.query()) {
		tiers.row(s.tier, TierRow{Tier: s.tier, Other: s.tier == NoTier}).add(s.Weight)
	}
	return tiers.rows
}

// Lines returns a row for each source line that samples were taken on. A wait counts on the line where its thread left
// the CPU: that of the program's own code if it is known, or else the innermost that is.
func (v View) Lines() []LineRow {
	if v.hasWaits() {
		v = v.withCut(cut{kind: atWaitingLine})
	}
	q := v.query()
	f, leaves := q.frames(), q.byLeaf()
	type line struct {
		file, method store.TextID
		line         int32
	}
	// A map would take as long as all the rest. slots is a hash table of positions, plus one, in rows and keys.
	rows, keys := make([]LineRow, 0, len(leaves.order)+2), make([]line, 0, len(leaves.order))
	slots := make([]int32, 1<<bits.Len(uint(2*len(leaves.order))))
	slotOf := func(key line) *int32 {
		for i := store.Mix(uint64(key.file)<<32|uint64(key.method), uint64(key.line)<<16); ; i++ {
			if slot := &slots[i&uint64(len(slots)-1)]; *slot == 0 || keys[*slot-1] == key {
				return slot
			}
		}
	}
	other, kernel := LineRow{Method: OtherName, Other: true}, LineRow{Method: KernelName}
	for leaf, weight := range leaves.all {
		switch l := q.Locations.At(leaf); {
		case l.Detail != store.Exact:
			other.add(weight)
		case f.hidden(l):
			kernel.add(weight)
		default:
			frame := q.Frames.At(f.innermost(l))
			key := line{frame.File, q.Snapshot.Methods.At(frame.Method).Name, frame.Line}
			slot := slotOf(key)
			if *slot == 0 {
				rows, keys = append(rows, LineRow{File: q.text(key.file), Line: key.line, Method: q.text(key.method)}), append(keys, key)
				*slot = int32(len(rows))
			}
			rows[*slot-1].add(weight)
		}
	}
	return withOther(withOther(rows, kernel, kernel.Weight), other, other.Weight)
}

// Addresses returns a row for each address that samples were taken at.
func (v View) Addresses() []AddressRow {
	q := v.query()
	f := q.frames()
	var addresses grouping[AddressRow, AddressRow]
	for leaf, weight := range q.byLeaf().all {
		key := AddressRow{Method: OtherName, Other: true}
		if l := q.Locations.At(leaf); l.Detail == store.Exact && !f.hidden(l) {
			_, method := f.names(q.Frames.At(l.Physical()).Method)
			key = AddressRow{Address: l.Address, Method: method}
		}
		addresses.row(key, key).add(weight)
	}
	return addresses.rows
}
