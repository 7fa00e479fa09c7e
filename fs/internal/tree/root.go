package tree

import (
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/control"
	"github.com/proffs/proffs/fs/internal/report"
	"github.com/proffs/proffs/fs/internal/text"
)

func (t *Tree) rootDir() Node {
	members := []member{
		named("sessions", private(t.sessionsDir())), named("past", private(t.pastDir())), named(aotName, t.aotDir(t.rootCounter(), report.Path{})),
	}
	if t.daemon != nil {
		members = append(members,
			named("ctl", t.ctlFile("")),
			named("error", file(access.Light, t.failures.read)),
			named("status", file(access.Query, t.status)),
			named("help", file(access.Light, help)),
			named("log", private(file(access.Light, t.log))),
			named("events", file(access.Query, t.events)),
			named("counters", t.countersDir()),
			named("jit", t.jitDir()),
		)
		members = append(members, slices.DeleteFunc(t.defaultLinks(), func(link member) bool { return link.name == aotName })...)
	}
	return directory(func() []member { return members })
}

func (t *Tree) ctlFile(counter string) Node {
	target := &control.Target{
		Collector:     t.daemon.Collector,
		Maps:          &t.maps,
		Queues:        t.queues,
		DeleteSession: t.sessions.Delete,
		DeletePast:    t.past.Delete,
		SaveView:      t.saveView,
		Shutdown:      t.daemon.Shutdown,
		Counter:       counter,
	}
	node := private(file(access.Light, func(access.User) ([]byte, error) { return target.State() }))
	node.target = target
	return node
}

func (t *Tree) log(access.User) ([]byte, error) { return t.daemon.Log(), nil }

func (t *Tree) events(user access.User) ([]byte, error) {
	table := text.Table{Columns: []text.Column{text.Name("kind"), text.Name("name")}}
	if !user.Controls { // other tools' probes are among them, under the names of what they probe
		table.Notes = []string{"tracepoints are listed only for those who control the mount"}
	}
	for _, event := range t.daemon.Collector.Events() {
		if collector.IsTracepoint(event) && !user.Controls {
			continue
		}
		table.Rows.Add(text.Row{Cells: []string{event.Key, event.Value}})
	}
	return content.All(table.Text(), nil)
}
