package view

import (
	"slices"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// verdict is the result of a filter. The minimum of several is their AND, and the maximum their OR.
type verdict uint8

const (
	unevaluated verdict = iota
	rejected
	undecidable // folding has dropped what the filter selects by
	accepted
)

func verdictOf(yes bool) verdict {
	if yes {
		return accepted
	}
	return rejected
}

// matcher caches a Match's results.
type matcher struct {
	match   Match
	answers map[string]verdict
}

type matchers []matcher

func memoize(matches ...Match) matchers {
	var all matchers
	for _, match := range matches {
		all = append(all, matcher{match, make(map[string]verdict)})
	}
	return all
}

func (all matchers) evaluate(name string) verdict {
	combined := accepted
	for _, m := range all {
		answer := m.answers[name]
		if answer == unevaluated {
			if answer = verdictOf(m.match(name)); answer == rejected && name == OtherName {
				answer = undecidable
			}
			m.answers[name] = answer
		}
		combined = min(combined, answer)
	}
	return combined
}

// query is one pass over a view's samples. It filters each task and stack once, when a row first needs it, so a Match
// is never called with a name that only other users' samples have.
type query struct {
	View
	*store.Snapshot
	when timeRange
	// sparse says that the time filters leave far fewer rows than there are stacks, as the latest seconds of a long run do.
	// Following the links of those rows is then quicker than passes over whole tables.
	sparse bool

	selected                    []selectedProcess
	byProgram                   matchers
	byLabel                     [label.Count]matchers
	taskVerdicts, stackVerdicts []verdict // the second is nil if no filter asks about stacks
	stackFilter                 *stackFilter
	named                       *frames
	withoutOwnFrame             []bool // by stack; nil unless the view has been through Own

	kept   []store.Row // scratch
	unseen uint64      // the samples whose verdict was undecidable; set by a scan
}

// sparseRatio is how many stacks a sparse query has for each row, at least.
const sparseRatio = 2

// selectedProcess is the process that a Process filter names, if it is known.
type selectedProcess struct {
	id    store.ProcessID
	found bool
}

func (v View) query() *query {
	q := &query{
		View: v, Snapshot: v.data(), when: v.timeRange(),
		byProgram: memoize(v.programs...),
	}
	for _, filter := range v.labels {
		q.byLabel[filter.label] = append(q.byLabel[filter.label], memoize(filter.match)...)
	}
	q.sparse = len(v.timeRanges) > 0 && q.hasFewerRowsThan(q.Stacks.Len()/sparseRatio)
	q.taskVerdicts = make([]verdict, q.Tasks.Len())
	for _, name := range v.processes {
		id, found := v.findProcess(name)
		q.selected = append(q.selected, selectedProcess{id, found})
	}
	if v.filters()+len(v.cuts) > 0 {
		q.stackVerdicts = make([]verdict, q.Stacks.Len())
		earlier := q.applyCuts()
		q.stackFilter = newStackFilter(v.stackSelection, q.frames(), earlier)
	}
	return q
}

// hasFewerRowsThan counts the rows of the history that pass the time filters.
func (q *query) hasFewerRowsThan(rows int) bool {
	for _, chunk := range q.History.Chunks {
		if rows <= 0 || chunk.Latest < q.when.from || chunk.Earliest >= q.when.to {
			continue
		}
		for i := range chunk.Rows {
			if at := chunk.Rows[i].Time; q.when.from <= at && at < q.when.to {
				rows--
			}
		}
	}
	return rows > 0
}

func (q *query) frames() *frames {
	if q.named == nil {
		if q.named = newFrames(q.Snapshot, len(q.viewers) > 0); q.data().Series.Sums != nil && len(q.cuts) == 0 {
			q.named.live = q.data()
		}
		if !q.sparse {
			q.named.fillSites()
		}
	}
	return q.named
}

func (q *query) text(id store.TextID) string { return q.Texts.At(id) }

func (q *query) process(id store.ProcessID) *store.ProcessEntry { return q.Snapshot.Processes.At(id) }

func (v View) sees(p *store.ProcessEntry) bool {
	for _, uid := range v.viewers {
		if p.Private || p.UID != uid {
			return false
		}
	}
	return true
}

// evaluateTask applies the filters on processes and labels, which work on folded rows as well as on the history.
func (q *query) evaluateTask(id store.TaskID) verdict {
	task := q.Tasks.At(id)
	p := q.process(task.Process)
	if !q.sees(p) {
		return rejected
	}
	combined := accepted
	for _, selected := range q.selected {
		if !selected.found && p.Merged > 0 {
			combined = undecidable
		} else if !selected.found || selected.id != task.Process {
			return rejected
		}
	}
	combined = min(combined, q.byProgram.evaluate(q.text(p.Name)))
	for l, id := range task.Labels {
		matched := q.byLabel[l].evaluate(q.text(id))
		// The kernel knows a JVM's main thread by the name of the process.
		if Label(l) == label.Thread && q.text(id) == "main" {
			matched = max(matched, q.byLabel[l].evaluate(q.text(p.Name)))
		}
		combined = min(combined, matched)
	}
	return combined
}

func (q *query) taskVerdict(id store.TaskID) verdict {
	if q.taskVerdicts[id] == unevaluated {
		q.taskVerdicts[id] = q.evaluateTask(id)
	}
	return q.taskVerdicts[id]
}

func (v *View) selectsTasks() bool {
	return len(v.viewers)+len(v.processes)+len(v.programs)+len(v.labels) > 0
}

// needsHistory reports whether a filter selects by what folding drops.
func (v *View) needsHistory() bool { return len(v.timeRanges)+len(v.threads)+len(v.cpus) > 0 }

func (q *query) evaluate(row *store.Row) verdict {
	combined := q.taskVerdict(row.Task)
	if combined == rejected || q.stackVerdicts == nil {
		return combined
	}
	if q.stackVerdicts[row.Stack] == unevaluated {
		q.stackVerdicts[row.Stack] = q.stackFilter.evaluate(row.Stack)
	}
	return min(combined, q.stackVerdicts[row.Stack])
}

// scan visits the view's rows, the folded ones first.
func (q *query) scan(visit func(row *store.Row, folded bool)) {
	q.scanRuns(func(rows []store.Row, folded bool) {
		for i := range rows {
			visit(&rows[i], folded)
		}
	})
}

// scanRuns is scan in batches. A visitor that misses the CPU cache at each row is faster in a tight loop, where the
// misses overlap.
func (q *query) scanRuns(visit func(rows []store.Row, folded bool)) {
	var one [1]store.Row
	needsHistory := q.needsHistory()
	byStackAlone := !needsHistory && !q.selectsTasks()
	if byStackAlone && q.stackFilter != nil && slices.Contains(q.stackVerdicts, unevaluated) {
		q.stackFilter.evaluateAll(q.stackVerdicts)
	}
	totals := q.Totals.Len()
	if totals > 0 && len(q.timeRanges) > 0 && q.latestFolded() < q.when.from {
		totals = 0
	}
	for id := range store.TotalID(totals) {
		row := q.Totals.At(id)
		if row.Time < q.when.from || q.when.to <= max(q.when.from, min(q.Since, row.Time)) {
			continue
		}
		if combined := q.evaluate(row); combined == accepted && !needsHistory {
			one[0] = *row
			visit(one[:], true)
		} else if combined != rejected {
			q.unseen += row.Count()
		}
	}
	for _, chunk := range q.History.Chunks {
		if chunk.Latest < q.when.from || chunk.Earliest >= q.when.to {
			continue
		}
		if byStackAlone {
			visit(q.withAcceptedStacks(chunk.Rows), false)
			continue
		}
		start := 0
		for i := range chunk.Rows {
			row := &chunk.Rows[i]
			combined := accepted
			if needsHistory {
				combined = q.byTimeCPUAndThread(row)
			}
			if combined != rejected && (q.stackVerdicts != nil || q.taskVerdicts[row.Task] != accepted) {
				combined = min(combined, q.evaluate(row))
			}
			if combined == accepted {
				continue
			} else if combined == undecidable {
				q.unseen += row.Count()
			}
			if start < i {
				visit(chunk.Rows[start:i], false)
			}
			start = i + 1
		}
		visit(chunk.Rows[start:], false)
	}
}

// withAcceptedStacks returns the rows that pass the stack filters, which must have been evaluated for every stack. The
// result is valid until the next call.
func (q *query) withAcceptedStacks(rows []store.Row) []store.Row {
	if q.stackVerdicts == nil {
		return rows
	}
	q.kept = q.kept[:0]
	for i := range rows {
		switch q.stackVerdicts[rows[i].Stack] {
		case accepted:
			q.kept = append(q.kept, rows[i])
		case undecidable:
			q.unseen += rows[i].Count()
		case rejected, unevaluated:
		}
	}
	return q.kept
}

func (q *query) byTimeCPUAndThread(row *store.Row) verdict {
	combined := verdictOf(q.when.from <= row.Time && row.Time < q.when.to)
	if len(q.cpus)+len(q.threads) == 0 {
		return combined
	}
	task := q.Tasks.At(row.Task)
	if task.TID == store.NoTID { // and so has no CPU either
		return min(combined, undecidable)
	}
	for _, cpu := range q.cpus {
		combined = min(combined, verdictOf(cpu == row.CPU() && cpu != store.NoCPU))
	}
	for _, tid := range q.threads {
		combined = min(combined, verdictOf(tid == task.TID))
	}
	return combined
}
