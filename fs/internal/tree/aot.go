package tree

import (
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/aotmaps"
	"github.com/proffs/proffs/fs/internal/report"
	"github.com/proffs/proffs/fs/internal/text"
	"github.com/proffs/proffs/jit/aot"
)

const aotName = "aot"

// Maps returns the maps under aot/.
func (t *Tree) Maps() *aotmaps.Set { return &t.maps }

// rootCounter is the counter that the top aot/ covers.
func (t *Tree) rootCounter() counter {
	if t.daemon != nil {
		return t.liveCounter(defaultCounter)
	}
	return counter{load: func(collector.Need, *collector.Lease) (collector.Profile, error) {
		return collector.Profile{}, refusal.New(refusal.Invalid, "coverage needs samples; put a session first, as in previous/aot/NAME/coverage")
	}}
}

// mapsDir has a directory for each open map, and lists all but unlisted. A node holds only a name, so a deleted map's
// memory is freed.
func (t *Tree) mapsDir(unlisted string, members func(name string) []member) Node {
	names := func(access.User) ([]string, error) {
		var names []string
		for _, m := range t.maps.List() {
			if m.Name != unlisted {
				names = append(names, m.Name)
			}
		}
		return names, nil
	}
	return namedCollection(access.Light, names, func(_ access.User, name string) (Node, error) {
		if _, err := t.maps.Get(name); err != nil {
			return Node{}, err
		}
		return directory(func() []member { return members(name) }), nil
	})
}

// aotDir is aot/ in a view.
func (t *Tree) aotDir(c counter, at report.Path) Node {
	return private(t.mapsDir("", func(name string) []member { return t.mapMembers(name, c, at) }))
}

// mapFor returns a map once there is the memory for a table of it.
func (t *Tree) mapFor(user access.User, name string) (*aot.Map, error) {
	const tableFactor = 5 // for a row of each method, and its text
	m, err := t.maps.Get(name)
	if err != nil {
		return nil, err
	}
	return m, user.Lease.Expect(tableFactor * m.Bytes())
}

func (t *Tree) mapMembers(name string, c counter, at report.Path) []member {
	members := tableMembers("coverage", func(user access.User) (text.Table, error) {
		m, err := t.mapFor(user, name)
		if err != nil {
			return text.Table{}, err
		}
		source, err := t.source(user, c, at.CoverageNeed())
		if err != nil {
			return text.Table{}, err
		}
		return at.Coverage(source, m)
	})
	for _, f := range report.MapTables() {
		members = append(members, tableMembers(f.Name, func(user access.User) (text.Table, error) {
			m, err := t.mapFor(user, name)
			if err != nil {
				return text.Table{}, err
			}
			return f.Table(m), nil
		})...)
	}
	members = append(members, named("vs", t.mapsDir(name, func(base string) []member { return t.comparedMapMembers(name, base) })))
	// Paths combine in any order, so the view can still be filtered. Here vs/ takes a map, not a session.
	for _, stepKind := range slices.DeleteFunc(report.StepKinds(), func(stepKind report.StepKind) bool { return stepKind.Compares }) {
		members = append(members, member{name: stepKind.Name, kind: Dir, unlisted: true, node: func() Node {
			return t.stepDir(c, at, stepKind, func(c counter, longer report.Path) []member { return t.mapMembers(name, c, longer) })
		}})
	}
	return members
}

func (t *Tree) comparedMapMembers(name, baseName string) []member {
	var members []member
	for _, f := range report.MapComparisons() {
		members = append(members, tableMembers(f.Name, func(user access.User) (text.Table, error) {
			this, err := t.mapFor(user, name)
			if err != nil {
				return text.Table{}, err
			}
			base, err := t.mapFor(user, baseName)
			if err != nil {
				return text.Table{}, err
			}
			return f.Table(this, base), nil
		})...)
	}
	return members
}
