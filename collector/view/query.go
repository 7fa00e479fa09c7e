package view

import (
	"math"
	"slices"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// verdict is what filters say about some samples. The least of several is their joint verdict.
type verdict uint8

const (
	unasked verdict = iota
	rejected
	unsure // folding took what the filter asks about
	accepted
)

func verdictOf(yes bool) verdict {
	if yes {
		return accepted
	}
	return rejected
}

// matcher remembers a Match's answers.
type matcher struct {
	match   Match
	answers map[string]verdict
}

type matchers []matcher

func remember(matches ...Match) matchers {
	var all matchers
	for _, match := range matches {
		all = append(all, matcher{match, make(map[string]verdict)})
	}
	return all
}

func (all matchers) judge(name string) verdict {
	joint := accepted
	for _, m := range all {
		answer := m.answers[name]
		if answer == unasked {
			if answer = verdictOf(m.match(name)); answer == rejected && name == OtherName {
				answer = unsure
			}
			m.answers[name] = answer
		}
		joint = min(joint, answer)
	}
	return joint
}

// query is one pass over a view's samples. It judges each task and stack once, when a row first needs it, so a Match
// never hears of a name that only other users' samples have.
type query struct {
	View
	*store.Snapshot
	when period

	chosen                      []choice
	byProgram                   matchers
	byLabel                     [label.Count]matchers
	taskVerdicts, stackVerdicts []verdict // the second is nil if no filter asks about stacks
	stackFilter                 *stackFilter
	named                       *frames

	kept   []store.Row // scratch
	unseen uint64      // after a scan
}

// choice is the process that a Process filter names, if it is known.
type choice struct {
	id    store.ProcessID
	found bool
}

func (v View) query() *query {
	q := &query{
		View: v, Snapshot: v.data(), when: period{math.MinInt64, math.MaxInt64},
		byProgram: remember(v.programs...),
	}
	for _, filter := range v.labels {
		q.byLabel[filter.label] = append(q.byLabel[filter.label], remember(filter.match)...)
	}
	q.taskVerdicts = make([]verdict, q.Tasks.Len())
	for _, p := range v.periods {
		q.when = period{max(q.when.from, p.from), min(q.when.to, p.to)}
	}
	for _, name := range v.processes {
		id, found := v.findProcess(name)
		q.chosen = append(q.chosen, choice{id, found})
	}
	if len(v.images)+len(v.methods)+len(v.onTheStacks)+len(v.tiers) > 0 {
		q.stackVerdicts = make([]verdict, q.Stacks.Len())
		q.stackFilter = newStackFilter(v, q.frames())
	}
	return q
}

func (q *query) frames() *frames {
	if q.named == nil {
		q.named = newFrames(q.Snapshot, len(q.viewers) > 0)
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

// judgeTask applies the filters that hold for a task in both stages.
func (q *query) judgeTask(id store.TaskID) verdict {
	task := q.Tasks.At(id)
	p := q.process(task.Process)
	if !q.sees(p) {
		return rejected
	}
	joint := accepted
	for _, chosen := range q.chosen {
		if !chosen.found && p.Merged > 0 {
			joint = unsure
		} else if !chosen.found || chosen.id != task.Process {
			return rejected
		}
	}
	joint = min(joint, q.byProgram.judge(q.text(p.Name)))
	for l, id := range task.Labels {
		joint = min(joint, q.byLabel[l].judge(q.text(id)))
	}
	return joint
}

func (q *query) judge(row *store.Row) verdict {
	joint := q.taskVerdicts[row.Task]
	if joint == unasked {
		joint = q.judgeTask(row.Task)
		q.taskVerdicts[row.Task] = joint
	}
	if joint == rejected || q.stackVerdicts == nil {
		return joint
	}
	if q.stackVerdicts[row.Stack] == unasked {
		q.stackVerdicts[row.Stack] = q.stackFilter.judge(row.Stack)
	}
	return min(joint, q.stackVerdicts[row.Stack])
}

// scan visits the view's rows, the folded ones first.
func (q *query) scan(visit func(row *store.Row, folded bool)) {
	q.scanRuns(func(rows []store.Row, folded bool) {
		for i := range rows {
			visit(&rows[i], folded)
		}
	})
}

// scanRuns is scan for visitors that miss the cache at each row: a tight loop lets the misses overlap.
func (q *query) scanRuns(visit func(rows []store.Row, folded bool)) {
	var one [1]store.Row
	needsHistory := len(q.periods)+len(q.threads)+len(q.cpus) > 0
	byStackAlone := !needsHistory && len(q.viewers)+len(q.chosen)+len(q.programs)+len(q.labels) == 0
	if byStackAlone && q.stackFilter != nil && slices.Contains(q.stackVerdicts, unasked) {
		q.stackFilter.judgeAll(q.stackVerdicts)
	}
	for id := range store.TotalID(q.Totals.Len()) {
		row := q.Totals.At(id)
		if row.Time < q.when.from || q.when.to <= max(q.when.from, min(q.Since, row.Time)) {
			continue
		}
		if joint := q.judge(row); joint == accepted && !needsHistory {
			one[0] = *row
			visit(one[:], true)
		} else if joint != rejected {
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
			if (!needsHistory || q.inTimeAndPlace(row)) &&
				(q.stackVerdicts == nil && q.taskVerdicts[row.Task] == accepted || q.judge(row) == accepted) {
				continue
			}
			if start < i {
				visit(chunk.Rows[start:i], false)
			}
			start = i + 1
		}
		visit(chunk.Rows[start:], false)
	}
}

// withAcceptedStacks needs the verdicts of all stacks, if any. Its result holds until the next call.
func (q *query) withAcceptedStacks(rows []store.Row) []store.Row {
	if q.stackVerdicts == nil {
		return rows
	}
	q.kept = q.kept[:0]
	for i := range rows {
		if q.stackVerdicts[rows[i].Stack] == accepted {
			q.kept = append(q.kept, rows[i])
		}
	}
	return q.kept
}

func (q *query) inTimeAndPlace(row *store.Row) bool {
	for _, cpu := range q.cpus {
		if cpu != row.CPU() || cpu == store.NoCPU {
			return false
		}
	}
	for _, tid := range q.threads {
		if tid != q.Tasks.At(row.Task).TID {
			return false
		}
	}
	return q.when.from <= row.Time && row.Time < q.when.to
}
