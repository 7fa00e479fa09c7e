package store

import (
	"slices"
	"unsafe"
)

// What an entry costs in a rebuilt store, with its share of an index.
const (
	textCost     = int(unsafe.Sizeof(textSpan{})) + indexEntryBytes
	methodCost   = int(unsafe.Sizeof(MethodEntry{})) + indexEntryBytes
	frameCost    = int(unsafe.Sizeof(FrameEntry{}))
	locationCost = int(unsafe.Sizeof(LocationEntry{})) + indexEntryBytes
	nodeCost     = int(unsafe.Sizeof(Node{})) + indexEntryBytes
	stackCost    = int(unsafe.Sizeof(StackEntry{})) + indexEntryBytes
	processCost  = int(unsafe.Sizeof(ProcessEntry{})) + 2*indexEntryBytes
	taskCost     = int(unsafe.Sizeof(Task{})) + indexEntryBytes
	totalCost    = rowBytes + indexEntryBytes
)

// set is a set of ids, one bit each.
type set[ID ~uint32] struct {
	words []uint64
	len   int
}

func (s *set[ID]) has(id ID) bool { return int(id/64) < len(s.words) && s.words[id/64]&(1<<(id%64)) != 0 }

// add reports whether id is new.
func (s *set[ID]) add(id ID) bool {
	if s.has(id) {
		return false
	}
	if missing := int(id/64) + 1 - len(s.words); missing > 0 {
		s.words = append(s.words, make([]uint64, missing)...)
	}
	s.words[id/64] |= 1 << (id % 64)
	s.len++
	return true
}

func (s *set[ID]) clone() set[ID] { return set[ID]{slices.Clone(s.words), s.len} }

// marks is the entries that some rows need, and the bytes that a store of just those would take.
type marks struct {
	tables    *Tables
	bytes     int
	texts     set[TextID]
	methods   set[MethodID]
	locations set[LocationID]
	nodes     set[NodeID]
	stacks    set[StackID]
	processes set[ProcessID]
	tasks     set[TaskID]
}

func (m *marks) clone() *marks {
	return &marks{
		m.tables, m.bytes, m.texts.clone(), m.methods.clone(), m.locations.clone(), m.nodes.clone(),
		m.stacks.clone(), m.processes.clone(), m.tasks.clone(),
	}
}

// withTotals returns a copy of m that also has these totals.
func (m *marks) withTotals(totals *Table[TotalID, Row]) *marks {
	m = m.clone()
	for id := range TotalID(totals.Len()) {
		m.row(totals.At(id), totalCost)
	}
	return m
}

func (m *marks) row(row *Row, cost int) {
	m.bytes += cost
	if m.tasks.add(row.Task) {
		task := m.tables.Tasks.At(row.Task)
		m.bytes += taskCost
		m.text(task.Thread, task.Cgroup)
		m.process(task.Process)
	}
	if m.stacks.add(row.Stack) {
		m.bytes += stackCost
		for id := m.tables.Stacks.At(row.Stack).Node; !id.IsRoot() && m.nodes.add(id); id = m.tables.Nodes.At(id).Parent {
			m.bytes += nodeCost
			m.location(m.tables.Nodes.At(id).Location)
		}
	}
}

func (m *marks) process(id ProcessID) {
	if m.processes.add(id) {
		p := m.tables.Processes.At(id)
		m.bytes += processCost
		m.text(p.Name, p.Program, p.Cmdline, p.Hint)
	}
}

func (m *marks) location(id LocationID) {
	if !m.locations.add(id) {
		return
	}
	location := m.tables.Locations.At(id)
	m.bytes += locationCost + int(location.Frames)*frameCost
	m.text(location.BuildID, location.Hint)
	for id := location.First; id <= location.Physical(); id++ {
		frame := m.tables.Frames.At(id)
		m.text(frame.File)
		if m.methods.add(frame.Method) {
			method := m.tables.Methods.At(frame.Method)
			m.bytes += methodCost
			m.text(method.Image, method.Name)
		}
	}
}

func (m *marks) text(ids ...TextID) {
	for _, id := range ids {
		if m.texts.add(id) {
			m.bytes += textCost + len(m.tables.Texts.At(id))
		}
	}
}

// successors marks the later holders of each marked process's PID, which its name PID~N counts. Each earlier holder
// pays for at most a few, so that a PID reused without end cannot fill the store.
func (m *marks) successors() {
	const mostPerProcess = 8
	type holders struct {
		oldest ProcessKey
		room   int
	}
	table := &m.tables.Processes
	byPID := make(map[int32]holders)
	for id := range ProcessID(table.Len()) {
		if p := table.At(id); p.Merged == 0 && m.processes.has(id) {
			h, ok := byPID[p.PID]
			if !ok || p.Key < h.oldest {
				h.oldest = p.Key
			}
			byPID[p.PID] = holders{h.oldest, h.room + mostPerProcess}
		}
	}
	for id := ProcessID(table.Len()); id > 0; id-- {
		p := table.At(id - 1)
		if h := byPID[p.PID]; p.Merged == 0 && h.room > 0 && p.Key > h.oldest && !m.processes.has(id-1) {
			m.process(id - 1)
			byPID[p.PID] = holders{h.oldest, h.room - 1}
		}
	}
}
