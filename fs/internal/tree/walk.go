package tree

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/content"
)

// ReadFile returns a file's content as a controller sees it, following links.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	node, err := findFile(t.root, name)
	if err != nil {
		return nil, err
	}
	return content.All(node.read(access.User{Controls: true}))
}

// List returns the names in a directory as a controller sees them, following links.
func (t *Tree) List(name string) ([]string, error) {
	user := access.User{Controls: true}
	node, err := walk(user, t.root, name)
	if err != nil {
		return nil, err
	}
	if node.Kind != Dir {
		return nil, refusal.New(refusal.Invalid, "%q is not a directory", name)
	}
	return node.names(user)
}

func (n Node) names(user access.User) (names []string, err error) {
	entries, err := n.list(user)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}

// CheckReport says why a path in a counter's directory could not be read, whatever the counter.
func (t *Tree) CheckReport(name string) error {
	// This counter is never read, only its files' names.
	node, err := findFile(t.counterDir(counter{}), name)
	if err != nil || node.base == "" {
		return err
	}
	_, err = t.openSession(node.base, nil)
	return err
}

func findFile(root Node, name string) (Node, error) {
	user := access.User{Controls: true}
	node, err := walk(user, root, name)
	if err != nil {
		return Node{}, err
	}
	if node.Kind == File {
		return node, nil
	}
	var names []string
	if node.cost == access.Light {
		if names, err = node.names(user); err != nil {
			return Node{}, err
		}
	}
	if len(names) == 0 {
		return Node{}, refusal.New(refusal.Invalid, "%s is a directory; go on with a name and a report, as in NAME/methods", name)
	}
	return Node{}, refusal.New(refusal.Invalid, "%q is a directory%s", name, listChoices(names))
}

func walk(user access.User, node Node, name string) (Node, error) {
	for element := range strings.SplitSeq(path.Clean("/"+name), "/") {
		if element == "" {
			continue
		}
		child, err := node.lookup(user, element)
		if err != nil {
			return Node{}, fmt.Errorf("%s: %w", path.Join(node.Path, element), err)
		}
		if child.Kind == Link { // links only point downwards, and never at a link
			if child, err = walk(user, node, child.Link); err != nil {
				return Node{}, err
			}
		}
		node = child
	}
	return node, nil
}

// listChoices ends a message with the choices.
func listChoices(choices []string) string {
	const most = 40
	switch {
	case len(choices) == 0:
		return "; there are none"
	case len(choices) > most:
		choices = append(slices.Clone(choices[:most]), "...")
	}
	return "; choose from " + strings.Join(choices, ", ")
}
