package report

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/internal/text"
)

// stacks is the folded format of flame graph tools: most samples first, and ties in byte order. Stacks that differ
// only in an image or a tier share a line.
//
// The text is far larger than the calls that it comes from, so it is never compared, and is written only as it is read.
// With a semicolon after each name, a walk meets the calls in the byte order of the lines that go through them.
func stacks(q *query) (content.Content, error) {
	walk := q.view.CallWalk(func(frame view.Frame) view.Frame { return view.Frame{Method: text.Frame(frame.Method) + ";"} })
	t := newStackText(walk)
	walk.Frames = nil // t has their names in a third of the memory
	type caller struct {
		branch int32
		length int // of a line up to here
	}
	var (
		path    []caller
		earlier siblings
	)
	for call := range walk.All {
		if call.Depth == 0 {
			path = append(path, caller{branch: -1})
			continue
		}
		at := path[call.Depth-1]
		if at.branch < 0 || int(call.Depth) < len(path) {
			t.branches = append(t.branches, branch{column: at.length, frames: len(t.frames), parent: at.branch})
			at.branch = int32(len(t.branches) - 1)
		}
		t.frames, at.length = binary.AppendUvarint(t.frames, uint64(call.Frame)), at.length+len(t.name(int(call.Frame)))
		path = append(path[:call.Depth], at)
		earlier.add(sibling{call.Depth, call.Frame, int32(len(t.lines))})
		if len(call.Ends) == 0 {
			continue
		}
		line := stackLine{end: at.length, branch: at.branch, order: earlier.orderOfLine(t)}
		for _, end := range call.Ends {
			if q.inBytes() { // the tools draw a line's number as its width
				end.Samples = end.Value
			}
			line.samples += end.Samples
		}
		t.lines = append(t.lines, line)
	}
	slices.SortFunc(t.lines, func(a, b stackLine) int {
		if a.samples != b.samples {
			return cmp.Compare(b.samples, a.samples)
		} else if a.order != b.order {
			return int(a.order - b.order)
		}
		return a.end - b.end // one starts with the other
	})
	t.layOut()
	return t, nil
}

// siblings is the latest call and its callers, each after the earlier calls that have the same caller.
type siblings []sibling

type sibling struct {
	depth, frame int32
	lines        int32 // that the walk had met before it
}

func (s *siblings) add(next sibling) {
	for len(*s) > 0 && (*s)[len(*s)-1].depth > next.depth {
		*s = (*s)[:len(*s)-1]
	}
	*s = append(*s, next)
}

// orderOfLine returns how many of the lines so far come before one that ends in the latest call. That line has no last
// semicolon, so "f" comes before "f2", although "f;g" comes after.
func (s siblings) orderOfLine(t *stackText) int32 {
	first := len(s) - 1
	name := bytes.TrimSuffix(t.name(int(s[first].frame)), []byte(";"))
	for first > 0 && s[first-1].depth == s[first].depth && bytes.HasPrefix(t.name(int(s[first-1].frame)), name) {
		first--
	}
	return s[first].lines
}
