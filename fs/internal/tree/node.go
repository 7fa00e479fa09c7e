package tree

import (
	"path"
	"slices"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/control"
	"github.com/proffs/proffs/fs/internal/text"
)

// Kind is a node's type.
type Kind uint8

// The kinds.
const (
	File Kind = iota
	Dir
	Link
)

// Entry is a line of a listing.
type Entry struct {
	Name string
	Kind Kind
}

// Node is a place in the tree.
type Node struct {
	Kind    Kind
	Path    string // from the root, which is ""
	Link    string // where a link points, from its directory
	Private bool   // for controllers only, with all below it
	Lasting bool   // a directory that is there for good, whatever the samples: a step is only a way of writing a query

	cost   access.Cost
	read   func(access.User) (content.Content, error)
	list   func(access.User) ([]Entry, error)
	child  func(user access.User, name string) (Node, error)
	target *control.Target // of a ctl file
	view   *viewAt         // of a directory that shows samples
	base   string          // the session that a report compares with
}

// Writable reports whether the node takes commands.
func (n Node) Writable() bool { return n.target != nil }

func (n Node) permit(user access.User, write bool) error {
	const forControllers = "this is for root, the user who mounted proffs and its configured group; "
	switch {
	case n.Private && !user.Controls && write:
		return refusal.New(refusal.Denied, forControllers+"use sudo on the write, not on echo: echo COMMAND | sudo tee ctl")
	case n.Private && !user.Controls:
		return refusal.New(refusal.Denied, forControllers+"use sudo")
	case write && !n.Writable():
		return refusal.New(refusal.Denied, "this file is only for reading; write commands to ctl")
	}
	return nil
}

func (n Node) lookup(user access.User, name string) (Node, error) {
	if err := n.permit(user, false); err != nil {
		return Node{}, err
	}
	if n.Kind != Dir {
		return Node{}, refusal.New(refusal.NotFound, "%s is a file, so nothing can follow it in a path", path.Base(n.Path))
	}
	child, err := n.child(user, name)
	if err != nil {
		return Node{}, err
	}
	child.Path = path.Join(n.Path, name)
	child.Private = child.Private || n.Private
	return child, nil
}

func file(cost access.Cost, read func(access.User) ([]byte, error)) Node {
	return Node{Kind: File, cost: cost, read: func(user access.User) (content.Content, error) { return content.Of(read(user)) }}
}

func private(n Node) Node {
	n.Private = true
	return n
}

func lasting(n Node) Node {
	n.Lasting = true
	return n
}

// member is a child of a directory whose names are fixed. Its node is made only when it is looked up.
type member struct {
	name     string
	kind     Kind
	unlisted bool
	twin     bool // the JSON form of a table, which is neither listed nor offered as a choice
	node     func() Node
}

func named(name string, n Node) member {
	return member{name: name, kind: n.Kind, node: func() Node { return n }}
}

// directory makes a directory with fixed names. It computes them at each use, so that an idle node stays small.
func directory(members func() []member) Node {
	return Node{
		Kind: Dir,
		cost: access.Light,
		list: func(access.User) ([]Entry, error) {
			var entries []Entry
			for _, m := range members() {
				if !m.unlisted && !m.twin {
					entries = append(entries, Entry{m.name, m.kind})
				}
			}
			return entries, nil
		},
		child: func(_ access.User, name string) (Node, error) {
			all := members()
			if i := slices.IndexFunc(all, func(m member) bool { return m.name == name }); i >= 0 {
				return all[i].node(), nil
			}
			var names, twins []string
			for _, m := range all {
				if m.twin {
					twins = append(twins, m.name)
				} else {
					names = append(names, m.name)
				}
			}
			return Node{}, notFound("file or directory", name, names, twins...)
		},
	}
}

// collection makes a directory of directories whose names come and go.
func collection(cost access.Cost, names func(access.User) ([]string, error), child func(access.User, string) (Node, error)) Node {
	list := func(user access.User) ([]Entry, error) {
		found, err := names(user)
		entries := make([]Entry, len(found))
		for i, name := range found {
			entries[i] = Entry{name, Dir}
		}
		return entries, err
	}
	return Node{Kind: Dir, cost: cost, list: list, child: child}
}

// tableMembers is a table's file and its JSON twin.
func tableMembers(name string, table func(access.User) (text.Table, error)) []member {
	show := func(format func(text.Table) content.Content) Node {
		return Node{Kind: File, cost: access.Query, read: func(user access.User) (content.Content, error) {
			made, err := table(user)
			if err != nil {
				return nil, err
			}
			return format(made), nil
		}}
	}
	twin := named(name+".json", show(text.Table.JSON))
	twin.twin = true
	return []member{named(name, show(text.Table.Text)), twin}
}
