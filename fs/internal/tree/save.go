package tree

import (
	"fmt"
	"path"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/report"
)

// viewAt is the samples that a directory shows.
type viewAt struct {
	counter counter
	path    report.Path
}

// saveView is for a controller, who may see every sample.
func (t *Tree) saveView(session string, replace bool, name string) error {
	return t.withLease(access.User{Controls: true}, func(user access.User) error { return t.saveViewAs(user, session, replace, name) })
}

func (t *Tree) saveViewAs(user access.User, session string, replace bool, name string) error {
	node, err := walk(user, t.root, name)
	if err != nil && path.IsAbs(name) {
		return fmt.Errorf("%w; write view= from the top of the mount, as in view=process/java", err)
	} else if err != nil {
		return err
	}
	if node.view == nil && node.Kind == Dir {
		node, _ = walk(user, node, "counters/"+defaultCounter) // its links lead there, if it has any
	}
	if node.view == nil {
		return refusal.New(refusal.Invalid, "%s is not a view; name a directory that has the file methods, as in view=process/java/last/10m", name)
	}
	source, err := t.source(user, node.view.counter, collector.Lines)
	if err != nil {
		return err
	}
	profile, err := report.Select(source, node.view.path)
	if err != nil {
		return err
	}
	if profile.View.Summary().Samples == 0 {
		return refusal.New(refusal.NotFound, "%s has no samples to save; its file methods says why", name)
	}
	return t.daemon.Collector.SaveView(session, replace, strings.Trim(name, "/"), profile)
}
