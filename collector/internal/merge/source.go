package merge

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// Source turns the ids of some tables into those of a merger.
type Source struct {
	// Adjust, if set, may change a process on its way. Those with one key become one, and the latest says what it is like.
	Adjust func(*store.ProcessEntry)

	into   *Merger
	from   *store.Tables
	number uint64

	texts     memo[store.TextID]
	methods   memo[store.MethodID]
	locations memo[store.LocationID]
	nodes     memo[store.NodeID]
	stacks    memo[store.StackID]
	processes memo[store.ProcessID]
	tasks     memo[store.TaskID]
	owners    memo[store.TaskID]

	path   []store.NodeID
	frames []store.FrameEntry
}

// memo has the new id of each old one that has been asked for. A few rows of a large store do not pay for all its entries.
type memo[ID ~uint32] struct {
	dense   []ID // id+1
	sparse  map[ID]ID
	entries int
}

func newMemo[ID ~uint32](entries, rows int) memo[ID] {
	if entries > 64*rows+1024 {
		return memo[ID]{sparse: map[ID]ID{}, entries: entries}
	}
	return memo[ID]{dense: make([]ID, entries)}
}

func (m *memo[ID]) get(old ID) (ID, bool) {
	if m.sparse == nil {
		return m.dense[old] - 1, m.dense[old] != 0
	}
	id, ok := m.sparse[old]
	return id, ok
}

func (m *memo[ID]) set(old, id ID) ID {
	if len(m.sparse) > m.entries/16 { // the rows have deep stacks, and the map would soon be the larger
		m.dense = make([]ID, m.entries)
		for old, id := range m.sparse {
			m.dense[old] = id + 1
		}
		m.sparse = nil
	}
	if m.sparse == nil {
		m.dense[old] = id + 1
	} else {
		m.sparse[old] = id
	}
	return id
}

// From returns a source that is later than all before it.
func (m *Merger) From(t *store.Tables) *Source { return m.sourceOf(t, t.History.Len()+t.Totals.Len()) }

func (m *Merger) sourceOf(t *store.Tables, rows int) *Source {
	m.sources++
	return &Source{
		into: m, from: t, number: m.sources,
		texts: newMemo[store.TextID](t.Texts.Len(), rows), methods: newMemo[store.MethodID](t.Methods.Len(), rows),
		locations: newMemo[store.LocationID](t.Locations.Len(), rows), nodes: newMemo[store.NodeID](t.Nodes.Len(), rows),
		stacks: newMemo[store.StackID](t.Stacks.Len(), rows), processes: newMemo[store.ProcessID](t.Processes.Len(), rows),
		tasks: newMemo[store.TaskID](t.Tasks.Len(), rows), owners: newMemo[store.TaskID](t.Tasks.Len(), rows),
	}
}

// Row returns a row in the merger's ids, at another time.
func (s *Source) Row(row *store.Row, at store.Time) store.Row {
	moved := *row
	moved.Time, moved.Task, moved.Stack = at, s.task(row.Task), s.stack(row.Stack)
	return moved
}

// Activity is Row without the thread and the CPU, and with a stack of the merger's.
func (s *Source) Activity(row *store.Row, at store.Time, stack store.StackID) store.Row {
	owner, ok := s.owners.get(row.Task)
	if !ok {
		task := s.from.Tasks.At(row.Task)
		moved := store.Task{Process: s.process(task.Process), TID: store.NoTID}
		for l, id := range task.Labels {
			if label.Lookup(label.Label(l)).PerThread {
				moved.Labels[l] = s.into.text(store.OtherName)
			} else {
				moved.Labels[l] = s.text(id)
			}
		}
		owner = s.owners.set(row.Task, store.Intern(&s.into.Tables.Tasks, &s.into.tasks, moved))
	}
	return store.NewRow(at, owner, stack, store.NoCPU, row.Count(), row.Value, false)
}

func (s *Source) text(old store.TextID) store.TextID {
	if id, ok := s.texts.get(old); ok {
		return id
	}
	return s.texts.set(old, s.into.text(s.from.Texts.At(old)))
}

func (s *Source) method(old store.MethodID) store.MethodID {
	if id, ok := s.methods.get(old); ok {
		return id
	}
	method := s.from.Methods.At(old)
	return s.methods.set(old, store.Intern(&s.into.Tables.Methods, &s.into.methods, store.MethodEntry{Image: s.text(method.Image), Name: s.text(method.Name)}))
}

func (s *Source) function(old store.FunctionRef) store.FunctionRef {
	if old == store.NoFunction {
		return old
	}
	function := *s.from.Functions.At(old.ID())
	function.Signature, function.Symbol = s.text(function.Signature), s.text(function.Symbol)
	return store.Intern(&s.into.Tables.Functions, &s.into.functions, function).Ref()
}

func (s *Source) location(old store.LocationID) store.LocationID {
	if id, ok := s.locations.get(old); ok {
		return id
	}
	l := s.from.Locations.At(old)
	s.frames = s.frames[:0]
	for id := l.First; id <= l.Physical(); id++ {
		f := s.from.Frames.At(id)
		s.frames = append(s.frames, store.FrameEntry{Method: s.method(f.Method), File: s.text(f.File), Line: f.Line, Function: s.function(f.Function)})
	}
	return s.locations.set(old, s.into.location(store.LocationEntry{
		Address: l.Address, Digest: l.Digest, BuildID: s.text(l.BuildID), Hint: s.text(l.Hint), Tier: l.Tier, Detail: l.Detail,
	}, s.frames))
}

// node needs no stack of its own for a deep one.
func (s *Source) node(old store.NodeID) store.NodeID {
	at := old
	for s.path = s.path[:0]; !at.IsRoot(); at = s.from.Nodes.At(at).Parent {
		if id, ok := s.nodes.get(at); ok {
			at = id
			break
		}
		s.path = append(s.path, at)
	}
	for _, id := range slices.Backward(s.path) {
		at = s.nodes.set(id, s.into.node(at, s.location(s.from.Nodes.At(id).Location)))
	}
	return at
}

func (s *Source) stack(old store.StackID) store.StackID {
	if id, ok := s.stacks.get(old); ok {
		return id
	}
	return s.stacks.set(old, s.into.stack(s.node(s.from.Stacks.At(old).Node)))
}

func (s *Source) process(old store.ProcessID) store.ProcessID {
	if id, ok := s.processes.get(old); ok {
		return id
	}
	p := *s.from.Processes.At(old)
	if s.Adjust != nil && p.Merged == 0 {
		s.Adjust(&p)
	}
	p.Name, p.Program, p.Cmdline, p.Hint = s.text(p.Name), s.text(p.Program), s.text(p.Cmdline), s.text(p.Hint)
	p.Forgotten, p.ForgottenOwn = 0, 0 // they count processes that are left behind
	return s.processes.set(old, s.into.process(p, s.number<<32|uint64(old)))
}

func (s *Source) task(old store.TaskID) store.TaskID {
	if id, ok := s.tasks.get(old); ok {
		return id
	}
	task := *s.from.Tasks.At(old)
	task.Process = s.process(task.Process)
	for l, id := range task.Labels {
		task.Labels[l] = s.text(id)
	}
	return s.tasks.set(old, store.Intern(&s.into.Tables.Tasks, &s.into.tasks, task))
}
