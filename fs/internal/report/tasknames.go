package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
)

const commBytes = 15

// byTaskName also matches the name cut to 15 bytes, which is all that the kernel keeps of a thread's.
// matched describes the tasks of a view.
func byTaskName(name pathname.Pattern, filter func(view.View, view.Match) view.View, names func(view.View) []string, matched func(view.View) string) step {
	cut := string(name[:min(len(name), commBytes)])
	match := func(task string) bool { return task == cut || name.Match(task) }
	s := step{filter: func(v view.View) view.View { return filter(v, match) }, name: cut, names: names}
	if len(name) > commBytes {
		s.notes = func(q *query) []string {
			v := filter(q.view, func(task string) bool { return task == cut })
			if v.Summary().Samples == 0 {
				return nil
			}
			return []string{fmt.Sprintf("the kernel keeps only %d bytes of a name, so %q was cut to %q, which matches %s", commBytes, string(name), cut, matched(v))}
		}
	}
	return s
}

// byThreadName is byTaskName for threads, which a runtime may know by longer names. The name that the kernel has for those
// still matches them, unless it is the whole name of another.
func byThreadName(name pathname.Pattern) step {
	names := lastCells(threadRows)
	s := byTaskName(name, view.View.ThreadName, names, matchedThreads)
	if len(name) != commBytes {
		return s
	}
	whole := s.filter
	s.filter = func(v view.View) view.View {
		if slices.Contains(names(v), string(name)) {
			return whole(v)
		}
		return v.ThreadName(func(thread string) bool { return name.Match(thread) || strings.HasPrefix(thread, string(name)) })
	}
	s.notes = func(q *query) []string {
		v := q.view.ThreadName(func(thread string) bool { return len(thread) > commBytes && strings.HasPrefix(thread, string(name)) })
		if v.Summary().Samples == 0 {
			return nil
		}
		return []string{fmt.Sprintf("no thread's whole name is %q, so it stands for %s", string(name), matchedThreads(v))}
	}
	return s
}

func matchedThreads(v view.View) string {
	return listTasks("thread", "threads", "TID", threadRows(v))
}

func matchedProcesses(v view.View) string {
	return listTasks("process", "processes", "PID", processRows(v))
}

// largestViews returns the views of the rows that have most samples, and "..." if there are more.
func largestViews(rows []row) (views []string) {
	const most = 5
	rows = keep(rows, func(r row) bool { return r.path != nil })
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.ownView(), b.ownView()))
	})
	for _, r := range rows[:min(len(rows), most)] {
		views = append(views, r.ownView())
	}
	if len(rows) > most {
		views = append(views, "...")
	}
	return views
}

func listTasks(one, many, id string, rows []row) string {
	rows = slices.DeleteFunc(rows, func(r row) bool { return r.other })
	switch len(rows) {
	case 0:
		return "every " + one + " whose name starts so"
	case 1:
		return rows[0].ownView() + ", whatever the rest of its name"
	}
	return fmt.Sprintf("%d %s: %s; choose one by its %s", len(rows), many, strings.Join(largestViews(rows), ", "), id)
}
