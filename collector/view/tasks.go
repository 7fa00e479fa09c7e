package view

import (
	"math"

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

	pids, shared := make(map[int32]int32, len(tasks.order)), make(map[int32]bool)
	for _, id := range tasks.order {
		task := q.Tasks.At(id)
		pid := q.process(task.Process).PID
		if seen, ok := pids[task.TID]; ok && seen != pid {
			shared[task.TID] = true
		}
		pids[task.TID] = pid
	}
	type namedAt struct {
		ThreadRow
		time store.Time
		task store.TaskID // which decides a tie, whatever the order of the tasks
	}
	type thread struct{ pid, tid, back int32 }
	threads := grouping[thread, namedAt]{make([]namedAt, 0, len(tasks.order)), make(map[thread]int, len(tasks.order))}
	var backs []int
	if len(shared) > 0 {
		backs = q.backs()
	}
	for id, weight := range tasks.all {
		task := q.Tasks.At(id)
		fresh := ThreadRow{PID: q.process(task.Process).PID, TID: task.TID}
		if shared[task.TID] {
			fresh.Shared, fresh.Back = true, backs[task.Process]
		}
		row := threads.row(thread{fresh.PID, fresh.TID, int32(fresh.Back)}, namedAt{ThreadRow: fresh, time: math.MinInt64})
		if row.add(weight); latest[id] > row.time || latest[id] == row.time && id >= row.task {
			row.Name, row.time, row.task = q.text(task.Labels[label.Thread]), latest[id], id
		}
	}
	rows := make([]ThreadRow, 0, len(threads.rows)+1)
	for _, row := range threads.rows {
		rows = append(rows, row.ThreadRow)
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
