package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/pathname"
)

// On a whole machine dozens of programs lack names. The notes must not push the table off the screen.
const maxHints = 3

func count(samples uint64) string {
	if samples == 1 {
		return "1 sample"
	}
	return fmt.Sprintf("%d samples", samples)
}

// notes says what the reader must know to trust the view: what is lost, missing, nameless or folded.
func (q *query) notes() []string { return q.notesWith(q.whyEmpty) }

// notesWith is notes for a report that has its own explanation of an empty view.
func (q *query) notesWith(whyEmpty func() string) []string {
	notes := slices.Concat(q.Profile.Notes, q.memoryNotes())
	s := q.summary
	if s.Samples == 0 && !q.Profile.CountOnly { // that has a note of its own
		notes = append(notes, whyEmpty())
	}
	for _, step := range q.path.steps {
		if step.notes != nil {
			notes = appendNew(notes, step.notes(q)...)
		}
	}
	if !q.showsNames {
		s.Hints = nil
	}
	if q.showsNames && s.Truncated > s.Samples/2 {
		notes = append(notes, q.mostlyTruncated())
	}
	for _, hint := range s.Hints[:min(len(s.Hints), maxHints)] {
		notes = append(notes, count(hint.Samples)+": "+hint.Text)
	}
	if more := len(s.Hints) - maxHints; more > 0 {
		notes = append(notes, fmt.Sprintf("hints like these are left out for fewer samples (%d more); a process's or an image's own view has its own", more))
	}
	if q.Profile.Past { // it has its own note on what is folded
		if s.Unseen > 0 {
			notes = append(notes, count(s.Unseen)+" left out that may belong here: coarse steps have dropped what this path selects by")
		}
		return notes
	}
	history := unixSecond(s.HistoryFrom)
	if s.Folded > 0 {
		notes = append(notes, fmt.Sprintf("%s from before %s folded into totals, which keep no time, CPU or thread id; "+
			"the settings history and memory say how much is kept whole", count(s.Folded), history))
	}
	if s.Other > 0 {
		notes = append(notes, fmt.Sprintf("%s of rare stacks folded into [other]; a larger memory setting keeps more", count(s.Other)))
	}
	if s.Unseen > 0 {
		notes = append(notes, fmt.Sprintf("%s left out that may belong here: folding dropped what this path selects by; "+
			"the history is whole from %s", count(s.Unseen), history))
	}
	return notes
}

func (q *query) mostlyTruncated() string {
	note := fmt.Sprintf("%d of %s have a [truncated] stack, so the totals of outer methods are too low",
		q.summary.Truncated, count(q.summary.Samples))
	if len(q.Profile.StackLimits) == 0 {
		return note + "; under/[truncated]/callees shows where they end"
	}
	return note + "; " + strings.Join(q.Profile.StackLimits, "; ")
}

func appendNew(notes []string, more ...string) []string {
	for _, note := range more {
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// whyEmpty names the first step that leaves no samples.
func (q *query) whyEmpty() string {
	v := q.Profile.View
	switch {
	case v.Summary().Samples > 0:
	case q.Within != nil:
		return q.whyWindowEmpty()
	case q.inBytes():
		return q.whyNoBytes()
	case q.Profile.Running:
		return "no samples yet: the counter is running, so read again after some work; idle time is not sampled"
	default:
		return "no samples: the counter took none while it ran, or has not been started"
	}
	for i, s := range q.path.steps {
		if v = s.filter(v); v.Summary().Samples > 0 {
			continue
		}
		if i > 0 && s.filter(q.Profile.View).Summary().Samples > 0 {
			return fmt.Sprintf("no samples: %s has some, but none within %s", s, Path{q.path.steps[:i]})
		}
		return "no samples in " + s.String() + q.advice(s)
	}
	return "no samples"
}

// didYouMean ends a note with the steps of a kind that have these names, if there are any.
func didYouMean(kind string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	steps := make([]string, len(names))
	for i, name := range names {
		steps[i] = kind + "/" + pathname.Encode(name)
	}
	return "; did you mean " + strings.Join(steps, " or ") + "?"
}

// advice says what to try when a step selects nothing from the whole counter.
func (q *query) advice(s step) string {
	switch {
	case s.timed():
		return q.timeAdvice()
	case s.process != nil:
		if _, known := q.view.ProcessInfo(s.process.pid, s.process.back+1); known {
			return "; the process that had this PID before, or before an exec, is process/" + processElement(s.process.pid, s.process.back+1)
		}
	case s.code != nil && s.code.method == nil:
		return q.offsetAdvice(s.code.offset)
	case s.cuts:
		return q.prefixAdvice(s.name)
	case s.names != nil:
		names := s.names(q.Profile.View)
		if s.code != nil && slices.ContainsFunc(names, s.code.method) {
			return "; it is only seen calling other methods: try under/" + s.element
		}
		if near := refusal.Near(s.name, names); len(near) > 0 {
			return didYouMean(s.kind, near)
		}
	}
	return "; the tables of the view above list what has some"
}
