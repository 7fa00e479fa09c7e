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

	texts     map[string]store.TextID
	methods   map[store.MethodEntry]store.MethodID
	functions map[store.FunctionEntry]store.FunctionID
	locations map[uint64]store.LocationID // by the hash of their content
	branches  map[store.Node]store.NodeID // the nodes that do not come straight after their parents, as most do
	stacks    map[store.NodeID]store.StackID
	processes map[store.ProcessKey]knownProcess
	groups    map[store.ProcessEntry]store.ProcessID // of merged processes, with Merged at 0
	tasks     map[store.Task]store.TaskID
	rows      map[rowKey]*store.Row

	sources uint64
}

type knownProcess struct {
	id      store.ProcessID
	version uint64 // of two entries, the one with the larger is the later
}

type rowKey struct {
	time      store.Time
	task      store.TaskID
	stack     store.StackID
	cpu       int32
	truncated uint32 // no padding, so that the key is hashed in one piece
}

// New returns a merger with empty tables.
func New() *Merger {
	return &Merger{
		texts: map[string]store.TextID{}, methods: map[store.MethodEntry]store.MethodID{},
		functions: map[store.FunctionEntry]store.FunctionID{}, locations: map[uint64]store.LocationID{},
		branches: map[store.Node]store.NodeID{}, stacks: map[store.NodeID]store.StackID{},
		processes: map[store.ProcessKey]knownProcess{}, groups: map[store.ProcessEntry]store.ProcessID{},
		tasks: map[store.Task]store.TaskID{}, rows: map[rowKey]*store.Row{},
	}
}

// Add adds a row of the merger's own ids to the history, or to the one there that differs only in its weight.
func (m *Merger) Add(row store.Row) {
	if m.Quick {
		m.Tables.History.Append(row)
		return
	}
	key := rowKey{time: row.Time, task: row.Task, stack: row.Stack, cpu: row.CPU()}
	if row.Truncated() {
		key.truncated = 1
	}
	if known := m.rows[key]; known != nil && known.Count()+row.Count() <= store.MaxCount {
		*known = store.NewRow(row.Time, row.Task, row.Stack, row.CPU(), known.Count()+row.Count(), known.Value+row.Value, row.Truncated())
		return
	}
	history := &m.Tables.History
	history.Append(row)
	last := history.Chunks[len(history.Chunks)-1].Rows
	m.rows[key] = &last[len(last)-1]
}

// Seal ends the changes to the rows so far.
func (m *Merger) Seal() { clear(m.rows) }

// Size is the memory that the entries of some tables take.
func Size(t *store.Tables) int {
	return t.Texts.Bytes() + sizeOf(&t.Methods) + sizeOf(&t.Functions) + sizeOf(&t.Frames) + sizeOf(&t.Locations) + sizeOf(&t.Nodes) +
		sizeOf(&t.Stacks) + sizeOf(&t.Processes) + sizeOf(&t.Tasks) + sizeOf(&t.Totals) + t.History.Len()*int(unsafe.Sizeof(store.Row{}))
}

func sizeOf[ID ~uint32, T any](table *store.Table[ID, T]) int {
	var entry T
	return table.Len() * int(unsafe.Sizeof(entry))
}

func intern[ID ~uint32, T comparable](table *store.Table[ID, T], index map[T]ID, entry T) ID {
	id, ok := index[entry]
	if !ok {
		id = table.Append(entry)
		index[entry] = id
	}
	return id
}

func (m *Merger) text(text string) store.TextID {
	id, ok := m.texts[text]
	if !ok {
		id = m.Tables.Texts.Append(text)
		m.texts[m.Tables.Texts.At(id)] = id // the caller's text would keep its whole block alive
	}
	return id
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
	id, known := m.locations[hash]
	if !known || !m.isLocation(id, l, frames) {
		id = m.appendLocation(l, frames)
		m.locations[hash] = id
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
	frame := store.FrameEntry{Method: intern(&m.Tables.Methods, m.methods, store.MethodEntry{Image: name, Name: name}), File: none}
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
	return intern(nodes, m.branches, node)
}

func (m *Merger) stack(node store.NodeID) store.StackID {
	if m.Quick {
		return m.Tables.Stacks.Append(store.StackEntry{Node: node})
	}
	id, ok := m.stacks[node]
	if !ok {
		id = m.Tables.Stacks.Append(store.StackEntry{Node: node})
		m.stacks[node] = id
	}
	return id
}

func (m *Merger) process(p store.ProcessEntry, version uint64) store.ProcessID {
	table := &m.Tables.Processes
	if merged := p.Merged; merged > 0 {
		p.Merged = 0
		id := intern(table, m.groups, p)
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
