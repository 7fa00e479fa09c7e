package top

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	defaultCounter = "default"
	pastRoot       = "past"
)

// Place is a file of the tree, with its path split into the parts that keys change one at a time.
type Place struct {
	root    string // "", past or sessions/NAME
	counter string
	time    string // last/, time/ and ago/
	steps   string // the other filters, in order
	focus   focus
	base    string // against/STEPS or vs/SESSION
	table   table
}

// focus is the method or function that callers, callees, source and asm are about. Its parts are path elements.
type focus struct {
	image, name string
	function    bool // the name is an offset
	under       bool // the view has its callees' samples too
}

// steps returns the focus in the form that a table exists under.
func (f focus) steps(t table) string {
	kind := "method"
	switch {
	case f.name == "":
		return ""
	case t == callees || f.under && !t.isListing():
		return "under/" + f.name
	case f.function:
		kind = "function"
	}
	if f.image != "" {
		return path.Join("image", f.image, kind, f.name)
	}
	return path.Join(kind, f.name)
}

// ParsePlace reads a path from the top of a tree. It may end in a table; methods is the default. Whether the steps and the
// table exist is for the tree to say.
func ParsePlace(name string) (Place, error) {
	p := Place{counter: defaultCounter, table: methods}
	rest := strings.FieldsFunc(path.Clean("/"+name), func(r rune) bool { return r == '/' })
	take := func(n int) (taken string) {
		taken, rest = path.Join(rest[:n]...), rest[n:]
		return taken
	}
	if len(rest) > 0 && rest[0] == pastRoot {
		p.root = take(1)
	} else if len(rest) > 1 && rest[0] == "sessions" {
		p.root = take(2)
	}
	if len(rest) > 1 && rest[0] == string(counters) {
		p.counter = path.Base(take(2))
	}
	var steps []string
	for len(rest) > 0 {
		var step string
		kind := rest[0]
		switch {
		case kind == "own" || kind == "against":
			step = take(1)
		case len(rest) > 1:
			step = take(2)
		default:
			p.table = table(strings.TrimSuffix(take(1), ".json"))
			if !slices.Contains(allTables, p.table) && p.table != counters {
				return Place{}, fmt.Errorf("top cannot show %q: end the path with a view, such as process/NAME, or with one of %s",
					kind, strings.Trim(fmt.Sprint(allTables), "[]"))
			}
			continue
		}
		switch {
		case kind == "against" || kind == "vs" || strings.HasPrefix(p.base, "against"):
			p.base = path.Join(p.base, step)
		case kind == "last" || kind == "time" || kind == "ago":
			p.time = path.Join(p.time, step)
		default:
			steps = append(steps, step)
		}
	}
	p.steps, p.focus = cutFocus(steps)
	return p, nil
}

// cutFocus takes a method or a function, with its image, off the end of some steps.
func cutFocus(steps []string) (rest string, f focus) {
	cut := func(kind string) (element string) {
		if len(steps) > 0 && path.Dir(steps[len(steps)-1]) == kind {
			element, steps = path.Base(steps[len(steps)-1]), steps[:len(steps)-1]
		}
		return element
	}
	if f.name = cut("under"); f.name != "" {
		f.under, f.function = true, strings.HasPrefix(f.name, "0x")
	} else if f.name = cut("method"); f.name != "" {
		f.image = cut("image")
	} else if f.name = cut("function"); f.name != "" {
		f.image, f.function = cut("image"), true
	}
	return path.Join(steps...), f
}

// String returns the path as one would type it.
func (p Place) String() string {
	if p.table == counters {
		return path.Join(p.root, string(counters))
	}
	if p.counter == defaultCounter {
		return path.Join(p.root, p.view(), string(p.table))
	}
	return path.Join(p.counterDir(), p.view(), string(p.table))
}

func (p Place) counterDir() string { return path.Join(p.root, string(counters), p.counter) }

// view returns the steps from the counter to the table.
func (p Place) view() string { return path.Join(p.time, p.steps, p.focus.steps(p.table), p.base) }

// narrowed returns the place with one more step. The focus becomes a plain filter, so that the order of steps stays.
func (p Place) narrowed(step string) Place {
	p.steps, p.focus = path.Join(p.steps, p.focus.steps(p.table), step), focus{}
	return p
}

// toggledOwn adds the step own, or takes it away.
func (p Place) toggledOwn() Place {
	elements := strings.Split(p.steps, "/")
	for i := 0; i < len(elements); i += 2 {
		if elements[i] == "own" {
			p.steps = path.Join(slices.Delete(elements, i, i+1)...)
			return p
		}
	}
	p.steps = path.Join(p.steps, "own")
	return p
}

// showing returns the place with another table. Activity is for choosing a time, so it leaves the first window.
func (p Place) showing(t table) Place {
	if t.isOverTime() && p.time == liveWindow {
		p.time = ""
	}
	p.table = t
	return p
}

// WithDefaultTime limits a place that names no time to the latest samples, unless it is in a session.
func (p Place) WithDefaultTime(mounted bool) Place {
	switch {
	case p.root == pastRoot:
		p.time = cmp.Or(p.time, pastWindow)
	case p.root == "" && mounted && p.counter == defaultCounter && !p.table.isOverTime():
		p.time = cmp.Or(p.time, liveWindow)
	}
	return p
}
