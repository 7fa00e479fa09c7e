// Package merge copies rows from the tables of any stores into new tables, where equal names, stacks and rows are shared.
// It takes along only what those rows refer to. [Fold] also gives up detail, to fit a size.
package merge

import (
	"unsafe"

	"github.com/proffs/proffs/collector/internal/store"
)

// Merger is tables that grow. It is for one goroutine.
type Merger struct {
	Tables store.Tables
	// AppendOnly has a process that has changed added again under its key, for tables that are written as they grow.
	AppendOnly bool
	// Quick shares only what queries need to be distinct: not locations, stacks or rows. The tables then take as much memory as
	// their sources together, and half the time to make.
	Quick bool

	texts     store.Index[store.TextID]
	methods   store.Index[store.MethodID]
	functions store.Index[store.FunctionID]
	locations store.Index[store.LocationID]
	hashes    store.Table[store.LocationID, uint32] // of the locations' content
	branches  store.Index[store.NodeID]             // the nodes that do not come straight after their parents, as most do
	stacks    store.Index[store.StackID]            // by their nodes
	processes map[store.ProcessKey]knownProcess
	groups    map[store.ProcessEntry]store.ProcessID // of merged processes, with Merged at 0
	tasks     store.Index[store.TaskID]
	rows      store.Index[uint32] // positions in the history

	sources uint64
	rare    uint64 // a stack with fewer samples was folded on its way here; 0 unless it came from such a fold
}

type knownProcess struct {
	id      store.ProcessID
	version uint64 // of two entries, the one with the larger is the later
}

// New returns a merger with empty tables.
func New() *Merger {
	return &Merger{processes: map[store.ProcessKey]knownProcess{}, groups: map[store.ProcessEntry]store.ProcessID{}}
}

// Add adds a row of the merger's own ids to the history, or to the one there that differs only in its weight.
func (m *Merger) Add(row store.Row) {
	history := &m.Tables.History
	if m.Quick {
		history.Append(row)
		return
	}
	hash := hashRow(&row)
	i, ok := m.rows.Find(hash, func(i uint32) bool {
		known := history.At(int(i))
		return known.Stack == row.Stack && known.Task == row.Task && known.Time == row.Time && known.CPU() == row.CPU() &&
			known.Truncated() == row.Truncated() && known.Count()+row.Count() <= store.MaxCount
	})
	if ok {
		known := history.At(int(i))
		*known = store.NewRow(row.Time, row.Task, row.Stack, row.CPU(), known.Count()+row.Count(), known.Value+row.Value, row.Truncated())
		return
	}
	history.Append(row)
	m.rows.Insert(hash, uint32(history.Len()-1), func(i uint32) uint32 { return hashRow(history.At(int(i))) })
}

func hashRow(row *store.Row) uint32 {
	return uint32(store.Mix(store.Mix(uint64(row.Time), uint64(row.Task)<<32|uint64(row.Stack)), uint64(row.CPU())))
}

// Seal ends the changes to the rows so far.
func (m *Merger) Seal() { m.rows = store.Index[uint32]{} }

// Size is the memory that the entries of some tables take.
func Size(t *store.Tables) int {
	return t.Texts.Bytes() + sizeOf(&t.Methods) + sizeOf(&t.Functions) + sizeOf(&t.Frames) + sizeOf(&t.Locations) + sizeOf(&t.Nodes) +
		sizeOf(&t.Stacks) + sizeOf(&t.Processes) + sizeOf(&t.Tasks) + sizeOf(&t.Totals) + t.History.Len()*int(unsafe.Sizeof(store.Row{}))
}

func sizeOf[ID ~uint32, T any](table *store.Table[ID, T]) int {
	var entry T
	return table.Len() * int(unsafe.Sizeof(entry))
}

func (m *Merger) text(text string) store.TextID {
	return store.InternText(&m.Tables.Texts, &m.texts, text)
}

func (m *Merger) location(l store.LocationEntry, frames []store.FrameEntry) store.LocationID {
	if l.Frames = uint8(len(frames)); m.Quick {
		return m.appendLocation(l, frames)
	}
	hash := store.Mix(store.Mix(l.Address, l.Digest), uint64(l.BuildID)<<32|uint64(l.Hint))
	hash = store.Mix(hash, uint64(l.Tier)<<8|uint64(l.Detail))
	for _, f := range frames {
		hash = store.Mix(store.Mix(hash, uint64(f.Method)<<32|uint64(f.File)), uint64(f.Function)<<32|uint64(uint32(f.Line)))
	}
	id, known := m.locations.Find(uint32(hash), func(id store.LocationID) bool { return m.isLocation(id, l, frames) })
	if !known {
		id = m.appendLocation(l, frames)
		m.hashes.Append(uint32(hash))
		m.locations.Insert(uint32(hash), id, func(id store.LocationID) uint32 { return *m.hashes.At(id) })
	}
	return id
}

func (m *Merger) isLocation(id store.LocationID, l store.LocationEntry, frames []store.FrameEntry) bool {
	known := m.Tables.Locations.At(id)
	l.First = known.First
	same := *known == l
	for i := 0; same && i < len(frames); i++ {
		same = *m.Tables.Frames.At(l.First + store.FrameID(i)) == frames[i]
	}
	return same
}

func (m *Merger) appendLocation(l store.LocationEntry, frames []store.FrameEntry) store.LocationID {
	l.First = store.FrameID(m.Tables.Frames.Len())
	for _, f := range frames {
		m.Tables.Frames.Append(f)
	}
	return m.Tables.Locations.Append(l)
}

// other returns the location [other].
func (m *Merger) other(tier store.Tier) store.LocationID {
	name, none := m.text(store.OtherName), m.text("")
	frame := store.FrameEntry{Method: store.Intern(&m.Tables.Methods, &m.methods, store.MethodEntry{Image: name, Name: name}), File: none}
	return m.location(store.LocationEntry{BuildID: none, Hint: none, Tier: tier, Detail: store.TierOnly}, []store.FrameEntry{frame})
}

// OtherStack returns the stack [other], for rows that keep none.
func (m *Merger) OtherStack() store.StackID {
	return m.stack(m.node(store.WholeRoot, m.other(store.NoTier)))
}

func (m *Merger) node(parent store.NodeID, location store.LocationID) store.NodeID {
	nodes, node := &m.Tables.Nodes, store.Node{Parent: parent, Location: location}
	switch next := parent + 1; {
	case m.Quick, !parent.IsRoot() && int(next) == nodes.Len():
		return nodes.Append(node)
	case parent.IsRoot():
	case *nodes.At(next) == node:
		return next
	}
	return store.Intern(nodes, &m.branches, node)
}

func (m *Merger) stack(node store.NodeID) store.StackID {
	stacks := &m.Tables.Stacks
	if m.Quick {
		return stacks.Append(store.StackEntry{Node: node})
	}
	hash := store.HashWord(uint64(node))
	id, ok := m.stacks.Find(hash, func(id store.StackID) bool { return stacks.At(id).Node == node })
	if !ok {
		id = stacks.Append(store.StackEntry{Node: node})
		m.stacks.Insert(hash, id, func(id store.StackID) uint32 { return store.HashWord(uint64(stacks.At(id).Node)) })
	}
	return id
}

func (m *Merger) process(p store.ProcessEntry, version uint64) store.ProcessID {
	table := &m.Tables.Processes
	if merged := p.Merged; merged > 0 {
		p.Merged = 0
		id, ok := m.groups[p]
		if !ok {
			id = table.Append(p)
			m.groups[p] = id
		}
		table.At(id).Merged += merged // no snapshot shares these tables
		return id
	}
	known, ok := m.processes[p.Key]
	switch {
	case ok && (version < known.version || *table.At(known.id) == p):
	case ok && !m.AppendOnly:
		*table.At(known.id) = p
	default:
		known.id = table.Append(p)
	}
	m.processes[p.Key] = knownProcess{known.id, max(version, known.version)}
	return known.id
}
