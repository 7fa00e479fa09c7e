package tree

import (
	"slices"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/report"
	"github.com/proffs/proffs/fs/internal/text"
)

const defaultCounter = "default"

// counter is a live, saved or past counter, not yet read.
type counter struct {
	load func(collector.Need, *collector.Lease) (collector.Profile, error)
	poll func(collector.Need, *collector.Lease) (collector.Profile, error) // a cheaper load, under head/; nil unless it is live
	// within takes the place of load for the past, which is too large to hold whole.
	within  func(collector.Window, collector.Need, *collector.Lease) (collector.Profile, error)
	process func(pid int32) (view.ProcessInfo, bool) // nil for a saved one
}

// profile returns the whole of a live or saved counter.
func (c counter) profile(user access.User, need collector.Need) (collector.Profile, error) {
	return c.stretch(user, collector.Window{}, need)
}

// stretch is the only access to a counter's samples, and so the one place that limits them to what the user may see.
// Only the past heeds the window.
func (c counter) stretch(user access.User, w collector.Window, need collector.Need) (profile collector.Profile, err error) {
	if c.within != nil {
		profile, err = c.within(w, need, user.Lease)
	} else {
		profile, err = c.load(need, user.Lease)
	}
	if err == nil && need != collector.Counts { // counting takes little, and status must answer beside any report
		err = user.Lease.Expect(workingBytes(profile.View))
	}
	if err != nil || user.Controls {
		return profile, err
	}
	return visibleTo(user, profile), nil
}

// workingBytes estimates what a report takes while it is made. That includes the tables themselves, which it keeps in memory
// if their store is rebuilt meanwhile.
func workingBytes(v view.View) int {
	const (
		largestGraph = 16 << 20 // a flame graph takes much for each call, but keeps only so many
		methodBytes  = 230      // in a comparison of graphs, which takes the most
	)
	tables, methods := v.Size()
	// A report has each name that it shows, and compression may save nothing.
	return tables + v.NameBytes() + max(min(4*tables, tables/2+largestGraph), tables/2+methodBytes*methods)
}

func (t *Tree) liveCounter(name string) counter {
	c := t.daemon.Collector
	load := func(need collector.Need, _ *collector.Lease) (collector.Profile, error) {
		return c.ProfileFor(name, need)
	}
	poll := func(need collector.Need, _ *collector.Lease) (collector.Profile, error) { return c.Poll(name, need) }
	return counter{load: load, poll: poll, process: c.Process}
}

func (t *Tree) countersDir() Node {
	names := func() []string {
		var names []string
		for _, definition := range t.daemon.Collector.Counters() {
			names = append(names, definition.Name)
		}
		return names
	}
	return lasting(namedCollection(access.Light,
		func(access.User) ([]string, error) { return names(), nil },
		func(_ access.User, name string) (Node, error) {
			if all := names(); !slices.Contains(all, name) {
				return Node{}, notFound("counter", name, all)
			}
			dir := t.counterDir(t.liveCounter(name), named("ctl", t.ctlFile(name)))
			dir.Lasting = name == defaultCounter // which cannot be deleted
			return dir, nil
		}))
}

func (t *Tree) counterDir(c counter, more ...member) Node {
	dir := asView(directory(func() []member { return append(t.counterMembers(c), more...) }), report.Path{})
	dir.view = &viewAt{counter: c}
	return dir
}

// countersTop is a directory that has counters/, and links into the default one.
func (t *Tree) countersTop(members ...member) Node {
	return asView(directory(func() []member { return append(t.defaultLinks(), members...) }), report.Path{})
}

// counterMembers is what all kinds of counter hold.
func (t *Tree) counterMembers(c counter) []member {
	show := func(w collector.Window, format func(collector.Profile) []byte) Node {
		return file(access.Query, func(user access.User) ([]byte, error) {
			profile, err := c.stretch(user, w, collector.Counts)
			if err != nil {
				return nil, err
			}
			return format(profile), nil
		})
	}
	return append(t.viewMembers(c, report.Path{}),
		// It counts nameless and truncated samples, so it needs the stacks.
		named("status", show(collector.Window{Timeless: true}, func(p collector.Profile) []byte { return appendFields(nil, report.Status(p)) })),
		named("count", private(show(collector.Window{ActivityOnly: true, Timeless: true}, func(p collector.Profile) []byte {
			return []byte(text.Int(p.Count) + "\n")
		}))),
	)
}

// viewMembers is a view's reports and its kinds of step. Only the top view lists the latter, so that find ends. In the past not
// even that does, or a copy of the mount would read a week again for each method.
func (t *Tree) viewMembers(c counter, at report.Path) []member {
	if at.HasHead() && c.poll != nil {
		c.load = c.poll
	}
	var members []member
	for _, f := range at.Files() {
		members = append(members, member{name: f.Name, kind: File, twin: f.Twin, node: func() Node {
			return Node{Kind: File, cost: access.Query, base: at.Base(), read: func(user access.User) (content.Content, error) {
				source, err := t.source(user, c, f.Need())
				if err != nil {
					return nil, err
				}
				return f.Read(source)
			}}
		}})
	}
	for _, stepKind := range at.StepKinds() {
		members = append(members, member{name: stepKind.Name, kind: Dir, unlisted: !at.Top() || c.within != nil, node: func() Node {
			return lasting(t.stepDir(c, at, stepKind, t.viewMembers))
		}})
	}
	if !at.Compares() { // unlisted, or a copy of the mount would hold every map again for each counter
		members = append(members, member{name: aotName, kind: Dir, unlisted: true, node: func() Node { return t.aotDir(c, at) }})
	}
	return members
}

func (t *Tree) stepDir(c counter, at report.Path, stepKind report.StepKind, members func(counter, report.Path) []member) Node {
	child := func(_ access.User, element string) (Node, error) {
		longer, err := at.Append(stepKind, element)
		if err != nil {
			return Node{}, err
		}
		dir := asView(directory(func() []member { return members(c, longer) }), longer)
		dir.view = &viewAt{c, longer}
		dir.Private = longer.Base() != "" // it shows a session
		if longer.Base() != at.Base() {
			return t.asComparison(dir, longer.Base()), nil
		}
		return lasting(dir), nil
	}
	if stepKind.Syntax == "" {
		dir, err := child(access.User{}, "")
		if err != nil { // the path is too long, or has a base already
			return collection(access.Light, func(access.User) ([]string, error) { return nil, err }, func(access.User, string) (Node, error) { return Node{}, err })
		}
		return dir
	}
	names := func(user access.User) ([]string, error) {
		return stepKind.List(at, func(need collector.Need) (report.Source, error) { return t.source(user, c, need) })
	}
	return collection(access.Query, names, child)
}

func (t *Tree) source(user access.User, c counter, need collector.Need) (report.Source, error) {
	source := report.Source{
		Need: need, Now: time.Now(), Live: c.process != nil,
		Files: report.Files{Lister: t.lister, Reader: collector.Caller(user.Caller), Fetch: user.Controls},
		Base: func(session, counter string) (collector.Profile, error) {
			return t.savedCounter(session, counter).profile(user, need)
		},
		Process: func(pid int32) (view.ProcessInfo, bool) {
			if c.process == nil {
				return view.ProcessInfo{}, false
			}
			info, ok := c.process(pid)
			return info, ok && user.Owns(info.UID, info.Private)
		},
	}
	if c.within != nil {
		source.Within = func(w collector.Window, need collector.Need) (collector.Profile, error) {
			return c.stretch(user, w, need)
		}
		return source, nil
	}
	var err error
	source.Profile, err = c.profile(user, need)
	return source, err
}

// defaultLinks points into the view of counters/default.
func (t *Tree) defaultLinks() []member {
	var links []member
	for _, m := range t.viewMembers(counter{}, report.Path{}) {
		link := named(m.name, Node{Kind: Link, Link: "counters/" + defaultCounter + "/" + m.name})
		link.unlisted, link.twin = m.unlisted, m.twin
		links = append(links, link)
	}
	return links
}
