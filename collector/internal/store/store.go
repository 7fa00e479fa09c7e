package store

import (
	"math"
	"unsafe"

	"github.com/proffs/proffs/collector/internal/label"
)

const outsideProcess ProcessKey = math.MaxUint64

// Store is the samples of one counter. Its methods are for one goroutine.
type Store struct {
	tables Tables

	texts     Index[TextID]
	methods   Index[MethodID]
	functions Index[FunctionID]
	locations Index[LocationID] // by Key
	nodes     Index[NodeID]
	stacks    Index[StackID]   // by the keys of all frames
	processes Index[ProcessID] // by ProcessKey
	pids      Index[ProcessID] // one holder of each PID
	tasks     Index[TaskID]
	totals    Index[TotalID]

	keys       []Key // scratch
	last       lastStacks
	lastTexts  lastTexts
	largestKey Key
	added      int // rows since the last Trim
	folded     int // rows that have left the history
	series     latestSeries
	rebuilding *rebuild
	faulty     bool // a rebuild has panicked, so no other is tried until the store is over budget
}

// New returns an empty store.
func New() *Store { return new(Store) }

// Add records a sample. It allocates nothing for a stack and thread seen before, except a chunk now and then.
// Times need only be roughly in order.
func (s *Store) Add(sample *Sample) {
	if sample.Count == 0 && sample.Value == 0 {
		return
	}
	tid, stack, truncated := sample.TID, sample.Stack, sample.Truncated
	switch {
	case sample.Process.Outside:
		tid, stack, truncated = 0, outsideStack, false
	case stack == nil || stack.Len() == 0:
		stack = unknownStack
	case stack.Len() > MaxDepth:
		truncated = true
	}
	task := Task{Process: s.process(sample.Process), TID: tid}
	for l := range label.Label(label.Count) {
		value := sample.Labels[l]
		if sample.Process.Outside && label.Lookup(l).PerThread {
			value = OutsideName
		} else if value == "" {
			value = label.Lookup(l).Default
		}
		task.Labels[l] = s.repeatedText(&s.lastTexts.labels[l], value)
	}
	row := NewRow(sample.Time, s.internTask(&task), s.stack(stack, truncated, tid), sample.CPU, sample.Count, sample.Value, truncated)
	s.tables.History.Append(row)
	s.added++
}

// Update records new facts of a process, if the store knows it.
func (s *Store) Update(p *Process) {
	if id, ok := s.findProcess(p.Key); ok && !p.Outside {
		old, entry := s.tables.Processes.edit(id), s.processEntry(p)
		entry.Forgotten = old.Forgotten
		if entry.UID == old.UID {
			entry.ForgottenOwn = old.ForgottenOwn
		}
		*old = entry
		s.rebuilding.noteProcess(id)
	}
}

// Succeed records that p has taken over its PID. If a known process held it, p is recorded too, so that the older one
// becomes PID~1 although p has no samples.
func (s *Store) Succeed(p *Process) {
	if s.knowsPID(p.PID) {
		s.process(p)
	}
}

// Bytes returns the memory held, without what only snapshots or a rebuild in progress hold.
func (s *Store) Bytes() int { return s.sampleBytes() + s.series.Sums.Bytes() }

// sampleBytes leaves out the running sums, so that reading never causes folding.
func (s *Store) sampleBytes() int {
	return int(unsafe.Sizeof(*s)) + s.tables.Bytes() + s.last.bytes() + s.texts.bytes() + s.methods.bytes() + s.functions.bytes() +
		s.locations.bytes() + s.nodes.bytes() + s.stacks.bytes() + s.processes.bytes() + s.pids.bytes() + s.tasks.bytes() + s.totals.bytes()
}

// Snapshot returns the samples so far. It copies no row or stack.
func (s *Store) Snapshot(m Moment) *Snapshot {
	return &Snapshot{m, s.tables.share(), s.extendSeries()}
}

func (s *Store) text(text string) TextID {
	return InternText(&s.tables.Texts, &s.texts, text[:min(len(text), MaxTextBytes)])
}

// lastTexts has the latest text of each field that seldom changes from one sample or location to the next.
type lastTexts struct {
	labels                     [label.Count]TextID
	image, buildID, hint, file TextID
}

// repeatedText is text, with no hashing if it is the last one again.
func (s *Store) repeatedText(last *TextID, text string) TextID {
	if texts := &s.tables.Texts; int(*last) >= texts.Len() || texts.At(*last) != text {
		*last = s.text(text)
	}
	return *last
}

func (s *Store) task(task Task) TaskID { return s.internTask(&task) }

// internTask is intern without copies of the task. Go passes an array through memory, which is slow for every sample.
func (s *Store) internTask(task *Task) TaskID {
	if id, ok := s.tasks.Find(hashTask(task), func(id TaskID) bool { return *s.tables.Tasks.At(id) == *task }); ok {
		return id
	}
	return appendIndexed(&s.tables.Tasks, &s.tasks, *task)
}

func (s *Store) process(p *Process) ProcessID {
	if p.Outside {
		p = &Process{Key: outsideProcess, Name: OutsideName, Private: true, Hint: p.Hint}
	}
	if id, ok := s.findProcess(p.Key); ok {
		return id
	}
	return s.appendProcess(s.processEntry(p))
}

func (s *Store) findProcess(key ProcessKey) (ProcessID, bool) {
	return s.processes.Find(HashWord(uint64(key)), func(id ProcessID) bool { return s.tables.Processes.At(id).Key == key })
}

func (s *Store) knowsPID(pid int32) bool {
	_, ok := s.pids.Find(HashWord(uint64(pid)), func(id ProcessID) bool { return s.tables.Processes.At(id).PID == pid })
	return ok
}

func (s *Store) appendProcess(entry ProcessEntry) ProcessID {
	table := &s.tables.Processes
	id := table.Append(entry)
	if entry.Merged > 0 {
		return id
	}
	s.processes.Insert(HashWord(uint64(entry.Key)), id, func(id ProcessID) uint32 { return HashWord(uint64(table.At(id).Key)) })
	if !s.knowsPID(entry.PID) {
		s.pids.Insert(HashWord(uint64(entry.PID)), id, func(id ProcessID) uint32 { return HashWord(uint64(table.At(id).PID)) })
	}
	s.rebuilding.noteProcess(id)
	return id
}

func (s *Store) processEntry(p *Process) ProcessEntry {
	return ProcessEntry{
		Key: p.Key, Start: p.Start, End: p.End, PID: p.PID, Parent: p.Parent, NSPID: p.NSPID,
		Name: s.text(p.Name), Program: s.text(p.Program), Cmdline: s.text(p.Cmdline), Hint: s.text(p.Hint),
		UID: p.UID, Private: p.Private,
	}
}
