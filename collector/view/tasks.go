package view

import (
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

func (q *query) byProcess() *tally[store.ProcessID] {
	processes := newTally[store.ProcessID](q.Snapshot.Processes.Len())
	for task, weight := range q.byTask().all {
		processes.add(q.Tasks.At(task).Process, weight)
	}
	return processes
}

// Processes returns a row for each process, under its latest name.
func (v View) Processes() []ProcessRow {
	q := v.query()
	var rows []ProcessRow
	backs, other := q.backs(), ProcessRow{Name: OtherName, Other: true}
	for id, weight := range q.byProcess().all {
		if p := q.process(id); p.Merged > 0 {
			other.add(weight)
		} else {
			rows = append(rows, ProcessRow{Weight: weight, PID: p.PID, Back: backs[id], Name: q.text(p.Name)})
		}
	}
	return withOther(rows, other, other.Weight)
}

func withOther[Row any](rows []Row, other Row, weight Weight) []Row {
	if weight == (Weight{}) {
		return rows
	}
	return append(rows, other)
}

// Programs returns a row for each process name. Processes that have merged count in full, however the view is filtered.
func (v View) Programs() []ProgramRow {
	q := v.query()
	var programs grouping[string, ProgramRow]
	for id, weight := range q.byProcess().all {
		p := q.process(id)
		name := q.text(p.Name)
		row := programs.row(name, ProgramRow{Name: name, Other: name == OtherName})
		row.add(weight)
		row.Processes += int(max(1, p.Merged))
	}
	return programs.rows
}

// Threads returns a row for each thread.
func (v View) Threads() []ThreadRow {
	q := v.query()
	sums := q.threadSums()
	tasks, latest, other := &sums.tasks, sums.latest, ThreadRow{Weight: sums.other, Name: OtherName, Other: true}

	// Nearly every TID has one row. The rows of one that several PIDs have had are in a second map.
	type firstUse struct {
		pid, after int32 // its row, plus one
		shared     bool
	}
	type thread struct{ pid, tid, back int32 }
	var (
		uses, useOf = make([]firstUse, 0, len(tasks.order)), make([]int32, len(tasks.order))
		byTID       = make(map[int32]int32, len(tasks.order))
		backs       []int
	)
	for i, id := range tasks.order {
		task := q.Tasks.At(id)
		pid := q.process(task.Process).PID
		use, known := byTID[task.TID]
		if !known {
			use = int32(len(uses))
			byTID[task.TID], uses = use, append(uses, firstUse{pid: pid})
		} else if uses[use].pid != pid {
			if uses[use].shared = true; backs == nil {
				backs = q.backs()
			}
		}
		useOf[i] = use
	}
	rows, namedBy, shared := make([]ThreadRow, 0, len(uses)+1), make([]store.TaskID, 0, len(uses)), map[thread]int32{}
	for i, id := range tasks.order {
		task, use := q.Tasks.At(id), &uses[useOf[i]]
		key, after := thread{pid: use.pid, tid: task.TID}, use.after
		if use.shared {
			key.pid, key.back = q.process(task.Process).PID, int32(backs[task.Process])
			after = shared[key]
		}
		if after == 0 {
			rows, namedBy = append(rows, ThreadRow{PID: key.pid, TID: key.tid, Shared: use.shared, Back: int(key.back)}), append(namedBy, id)
			if after, use.after = int32(len(rows)), int32(len(rows)); use.shared {
				shared[key] = after
			}
		}
		row, named := &rows[after-1], &namedBy[after-1]
		// The task's id decides a tie, whatever the order of the tasks.
		if row.add(tasks.weights[id]); latest[id] > latest[*named] || latest[id] == latest[*named] && id >= *named {
			row.Name, *named = q.text(task.Labels[label.Thread]), id
		}
	}
	return withOther(rows, other, other.Weight)
}

// CPUs returns a row for each CPU that has samples.
func (v View) CPUs() []CPURow {
	var weights []Weight // by CPU+1
	v.query().scan(func(row *store.Row, _ bool) {
		i := int(row.CPU()) + 1
		for len(weights) <= i {
			weights = append(weights, Weight{})
		}
		weights[i].add(weightOf(row))
	})
	var rows []CPURow
	for i, weight := range weights {
		if weight != (Weight{}) {
			rows = append(rows, CPURow{Weight: weight, CPU: int32(i - 1), Other: i == 0})
		}
	}
	return rows
}
