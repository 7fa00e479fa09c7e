package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

// stacks is the folded format of flame graph tools: most samples first, and ties in byte order. Stacks that differ
// only in an image or a tier share a line.
//
// The text is far larger than the tree that it comes from, so it is written once and never sorted. A walk of the tree
// meets the lines in byte order, and puts each after the last one that has as many samples.
func stacks(q *query) ([]byte, error) {
	tree := q.view.CallTree(func(frame view.Frame) view.Frame { return view.Frame{Method: text.Frame(frame.Method)} })
	if q.inBytes() { // the tools draw a line's number as its width
		for i, stack := range tree.Stacks[0] {
			tree.Stacks[0][i].Samples = stack.Value
		}
	}
	f := newStackFolder(tree)
	out := make([]byte, f.layOut())
	var line []byte
	for todo := f.pushCallees(nil, 0, 0); len(todo) > 0; {
		w := todo[len(todo)-1]
		todo, line = todo[:len(todo)-1], append(line[:w.column], f.name(w.call)...)
		if w.ends {
			s := &f.sections[f.links[w.call].section]
			s.at += copy(out[s.at:], line)
			s.at += copy(out[s.at:], s.ending)
		} else {
			line = append(line, ';')
			todo = f.pushCallees(todo, w.call, len(line))
		}
	}
	return out, nil
}

type stackFolder struct {
	view.CallTree
	names    []string  // by frame
	links    []link    // by call
	sections []section // the first is unused
}

// link is what a walk needs to know of a call. Each member is 0 for none.
type link struct {
	firstCallee, nextSibling int32
	section                  int32 // of the line that ends here
}

// section is the lines that have one number of samples.
type section struct {
	ending string // that number, as it ends a line
	at     int    // where the next line goes
}

// word is a call's name, and after it the end of the line or a semicolon.
type word struct {
	call   int32
	ends   bool
	column int
}

func newStackFolder(tree view.CallTree) *stackFolder {
	f := &stackFolder{CallTree: tree, names: make([]string, len(tree.Frames)), links: make([]link, len(tree.Calls)), sections: make([]section, 1)}
	for i, frame := range tree.Frames {
		f.names[i] = frame.Method
	}
	return f
}

func (f *stackFolder) name(call int32) string { return f.names[f.Calls[call].Frame] }

// layOut links the calls, gives each line its section and each section its place, and returns the size of all.
func (f *stackFolder) layOut() (size int) {
	lengths := make([]int, len(f.Calls)) // with a semicolon at the end
	for call := int32(1); int(call) < len(f.Calls); call++ {
		caller := f.Calls[call].Caller
		f.links[call].nextSibling, f.links[caller].firstCallee = f.links[caller].firstCallee, call
		lengths[call] = lengths[caller] + len(f.name(call)) + 1
	}
	sectionOf := map[uint64]int32{}
	for _, line := range f.lines() {
		i := sectionOf[line.Samples]
		if i == 0 {
			i = int32(len(f.sections))
			sectionOf[line.Samples] = i
			f.sections = append(f.sections, section{ending: " " + strconv.FormatUint(line.Samples, 10) + "\n"})
		}
		f.links[line.Call].section = i
		f.sections[i].at += lengths[line.Call] - 1 + len(f.sections[i].ending) // its size, for now
	}
	for _, samples := range slices.Backward(slices.Sorted(maps.Keys(sectionOf))) {
		s := &f.sections[sectionOf[samples]]
		s.at, size = size, size+s.at
	}
	return size
}

// lines adds up, in place, the stacks that end in the same call. It uses link.section as scratch, which layOut then
// overwrites.
func (f *stackFolder) lines() []view.StackEnd {
	lines := f.Stacks[0][:0]
	for _, stack := range f.Stacks[0] {
		if earlier := &f.links[stack.Call].section; *earlier != 0 {
			lines[*earlier-1].Samples += stack.Samples
		} else {
			lines = append(lines, stack)
			*earlier = int32(len(lines))
		}
	}
	return lines
}

// pushCallees adds the words that can follow a call, the first in byte order last.
func (f *stackFolder) pushCallees(todo []word, caller int32, column int) []word {
	before := len(todo)
	for call := f.links[caller].firstCallee; call != 0; call = f.links[call].nextSibling {
		if f.links[call].firstCallee != 0 {
			todo = append(todo, word{call, false, column})
		}
		if f.links[call].section != 0 {
			todo = append(todo, word{call, true, column})
		}
	}
	if len(todo)-before > 1 {
		slices.SortFunc(todo[before:], func(a, b word) int { return f.compare(b, a) })
	}
	return todo
}

// compare orders two words as their whole lines sort, in which "f2" comes between "f" and "f;g".
func (f *stackFolder) compare(a, b word) int {
	x, y := f.name(a.call), f.name(b.call)
	common := min(len(x), len(y))
	if order := strings.Compare(x[:common], y[:common]); order != 0 {
		return order
	}
	next := func(name string, ends bool) int {
		switch {
		case len(name) > common:
			return int(name[common])
		case ends:
			return -1
		}
		return ';'
	}
	return cmp.Compare(next(x, a.ends), next(y, b.ends))
}
