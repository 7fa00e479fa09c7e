package report

import (
	"encoding/binary"
	"slices"
	"sort"
	"strconv"
	"sync"
	"unsafe"

	"github.com/proffs/proffs/collector/view"
)

// stackText is the file stacks. It keeps the tree of calls, and writes each line when that is read.
type stackText struct {
	frames   []byte // of all calls, as varints, in the order of their walk
	branches []branch
	names    []byte // of all frames, each with a semicolon; a copy, so that no store is kept for them
	nameFrom []int  // by frame, and then the end
	lines    []stackLine

	mu     sync.Mutex // guards the latest line, of which a reader with a small buffer asks for one part after another
	latest []byte
	which  *stackLine
}

// branch is calls of which each is the first callee of the one before. Its callers are the start of an earlier branch.
type branch struct {
	column int   // where it starts in a line
	frames int   // where it starts in frames
	parent int32 // -1 for none
}

type stackLine struct {
	end     int // in the text; before layOut, the length of its names
	samples uint64
	branch  int32 // that it ends in
	order   int32 // by bytes
}

// newStackText has the walk's names, and room for its calls.
func newStackText(walk *view.CallWalk) *stackText {
	t := &stackText{
		frames:   make([]byte, 0, walk.MostCalls*len(binary.AppendUvarint(nil, uint64(len(walk.Frames))))),
		branches: make([]branch, 0, walk.MostEnds), lines: make([]stackLine, 0, walk.MostEnds), nameFrom: make([]int, len(walk.Frames)+1),
	}
	for i, frame := range walk.Frames {
		t.nameFrom[i+1] = t.nameFrom[i] + len(frame.Method)
	}
	t.names = make([]byte, 0, t.nameFrom[len(walk.Frames)])
	for _, frame := range walk.Frames {
		t.names = append(t.names, frame.Method...)
	}
	return t
}

// layOut works out the ends of the lines, once they are in order.
func (t *stackText) layOut() {
	var digits [20]byte
	for i := range t.lines {
		t.lines[i].end += t.start(i) + len(strconv.AppendUint(digits[:0], t.lines[i].samples, 10)) + 1
	}
}

func (t *stackText) name(frame int) []byte { return t.names[t.nameFrom[frame]:t.nameFrom[frame+1]] }

func (t *stackText) start(line int) int {
	if line == 0 {
		return 0
	}
	return t.lines[line-1].end
}

func (t *stackText) Size() int { return t.start(len(t.lines)) }

func (t *stackText) Held() int {
	return cap(t.frames) + cap(t.branches)*int(unsafe.Sizeof(branch{})) + cap(t.names) + cap(t.nameFrom)*strconv.IntSize/8 +
		cap(t.lines)*int(unsafe.Sizeof(stackLine{}))
}

func (t *stackText) Slice(buffer []byte, offset int) []byte {
	rest := buffer
	for i := sort.Search(len(t.lines), func(i int) bool { return t.lines[i].end > offset }); i < len(t.lines) && len(rest) > 0; i++ {
		line, start := &t.lines[i], t.start(i)
		if length := line.end - start; start >= offset && length <= len(rest) {
			t.write(rest[:length], line)
			rest = rest[length:]
		} else {
			rest = rest[t.copyPart(rest, line, length, max(offset-start, 0)):]
		}
	}
	return buffer[:len(buffer)-len(rest)]
}

func (t *stackText) copyPart(to []byte, line *stackLine, length, from int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.which != line {
		t.latest, t.which = slices.Grow(t.latest[:0], length)[:length], line
		t.write(t.latest, line)
	}
	return copy(to, t.latest[from:])
}

// write fills a slice of the line's length. It starts at the end, since a branch knows only its parent.
func (t *stackText) write(to []byte, line *stackLine) {
	var digits [21]byte
	ending := append(strconv.AppendUint(digits[:0], line.samples, 10), '\n')
	at := len(to) - len(ending)
	copy(to[at:], ending)
	for i := line.branch; i >= 0; i = t.branches[i].parent {
		b := &t.branches[i]
		for rest, frames := to[b.column:at], t.frames[b.frames:]; len(rest) > 0; {
			frame, size := binary.Uvarint(frames)
			rest, frames = rest[copy(rest, t.name(int(frame))):], frames[size:]
		}
		at = b.column
	}
	to[len(to)-len(ending)-1] = ' '
}
