package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/text"
)

// stacks is the folded format of flame graph tools: most samples first, and ties in byte order. Stacks that differ
// only in an image or a tier share a line.
//
// The text is far larger than the tree that it comes from, so it is never sorted, and is written only as it is read. A walk
// of the tree meets the lines in byte order, and puts each after the last one that has as many samples.
func stacks(q *query) content.Content {
	tree := q.view.CallTree(func(frame view.Frame) view.Frame { return view.Frame{Method: text.Frame(frame.Method)} })
	if q.inBytes() { // the tools draw a line's number as its width
		for i, stack := range tree.Stacks[0] {
			tree.Stacks[0][i].Samples = stack.Value
		}
	}
	f := newStackFolder(tree)
	ends := f.addUp()
	next, lines := firstPlaces(ends), make([]stackLine, len(ends))
	for todo := f.pushCallees(nil, 0); len(todo) > 0; {
		w := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; w.ends {
			samples := ends[f.links[w.call].line-1].Samples
			lines[next[samples]] = stackLine{samples: samples, call: w.call}
			next[samples]++
		} else {
			todo = f.pushCallees(todo, w.call)
		}
	}
	return newStackText(tree, lines)
}

type stackFolder struct {
	view.CallTree
	links []link // by call
}

// link is what a walk needs to know of a call. Each member is 0 for none.
type link struct {
	firstCallee, nextSibling int32
	line                     int32 // that ends here, counting from 1
}

// word is a call's name, and after it the end of the line or a semicolon.
type word struct {
	call int32
	ends bool
}

func newStackFolder(tree view.CallTree) *stackFolder {
	f := &stackFolder{CallTree: tree, links: make([]link, len(tree.Calls))}
	for call := int32(1); int(call) < len(f.Calls); call++ {
		caller := f.Calls[call].Caller
		f.links[call].nextSibling, f.links[caller].firstCallee = f.links[caller].firstCallee, call
	}
	return f
}

func (f *stackFolder) name(call int32) string { return f.Frames[f.Calls[call].Frame].Method }

// addUp makes one line, in place, of the stacks that end in the same call.
func (f *stackFolder) addUp() []view.StackEnd {
	lines := f.Stacks[0][:0]
	for _, stack := range f.Stacks[0] {
		if earlier := &f.links[stack.Call].line; *earlier != 0 {
			lines[*earlier-1].Samples += stack.Samples
		} else {
			lines = append(lines, stack)
			*earlier = int32(len(lines))
		}
	}
	return lines
}

// firstPlaces returns, for each number of samples, how many lines have more.
func firstPlaces(lines []view.StackEnd) map[uint64]int {
	places, before := map[uint64]int{}, 0
	for _, line := range lines {
		places[line.Samples]++
	}
	for _, samples := range slices.Backward(slices.Sorted(maps.Keys(places))) {
		places[samples], before = before, before+places[samples]
	}
	return places
}

// pushCallees adds the words that can follow a call, the first in byte order last.
func (f *stackFolder) pushCallees(todo []word, caller int32) []word {
	before := len(todo)
	for call := f.links[caller].firstCallee; call != 0; call = f.links[call].nextSibling {
		if f.links[call].firstCallee != 0 {
			todo = append(todo, word{call, false})
		}
		if f.links[call].line != 0 {
			todo = append(todo, word{call, true})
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
