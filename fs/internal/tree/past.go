package tree

import (
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/access"
)

// Past is the samples that are kept on disk.
type Past interface {
	Counters() ([]string, error)
	ProfileWithin(name string, w collector.Window, need collector.Need, lease *collector.Lease) (collector.Profile, error)
	Process(pid int32) (view.ProcessInfo, bool)
	Status() ([]collector.Field, error)
	Delete() error
}

func (t *Tree) pastDir() Node {
	status := file(access.Query, func(access.User) ([]byte, error) {
		lines, err := t.past.Status()
		return appendFields(nil, lines), err
	})
	names := func(access.User) ([]string, error) {
		all, err := t.past.Counters()
		if !slices.Contains(all, defaultCounter) {
			all = append(all, defaultCounter)
		}
		return all, err
	}
	counters := namedCollection(access.Query, names, func(user access.User, name string) (Node, error) {
		// As for a session: most paths need no listing, and a failure should come at open, where its reason is kept.
		if name != defaultCounter {
			if all, err := names(user); err == nil && !slices.Contains(all, name) {
				return Node{}, notFound("past counter", name, all)
			}
		}
		return t.counterDir(counter{process: t.past.Process, within: func(w collector.Window, need collector.Need, lease *collector.Lease) (collector.Profile, error) {
			return t.past.ProfileWithin(name, w, need, lease)
		}}), nil
	})
	return t.countersTop(named("status", status), named("counters", counters))
}
