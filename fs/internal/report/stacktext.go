package report

import (
	"slices"
	"sort"
	"strconv"
	"sync"
	"unsafe"

	"github.com/proffs/proffs/collector/view"
)

// stackText is the file stacks. It keeps the tree of calls, and writes each line when that is read.
type stackText struct {
	calls    []view.Call
	names    []byte // of all frames, each with a semicolon; a copy, so that no store is kept for them
	nameFrom []int  // by frame, and then the end
	lines    []stackLine

	mu     sync.Mutex // guards the latest line, of which a reader with a small buffer asks for one part after another
	latest []byte
	which  *stackLine
}

type stackLine struct {
	end     int // in the text
	samples uint64
	call    int32
}

// newStackText takes the lines in their order, and works out their ends.
func newStackText(tree view.CallTree, lines []stackLine) *stackText {
	t := &stackText{calls: tree.Calls, nameFrom: make([]int, len(tree.Frames)+1), lines: lines}
	for i, frame := range tree.Frames {
		t.nameFrom[i+1] = t.nameFrom[i] + len(frame.Method) + 1
	}
	t.names = make([]byte, 0, t.nameFrom[len(tree.Frames)])
	for _, frame := range tree.Frames {
		t.names = append(append(t.names, frame.Method...), ';')
	}
	lengths := make([]int, len(t.calls))
	for call := int32(1); int(call) < len(t.calls); call++ {
		lengths[call] = lengths[t.calls[call].Caller] + len(t.name(call))
	}
	var digits [20]byte
	for end, i := 0, 0; i < len(lines); i++ {
		end += lengths[lines[i].call] + len(strconv.AppendUint(digits[:0], lines[i].samples, 10)) + 1
		lines[i].end = end
	}
	return t
}

func (t *stackText) name(call int32) []byte {
	frame := t.calls[call].Frame
	return t.names[t.nameFrom[frame]:t.nameFrom[frame+1]]
}

func (t *stackText) start(line int) int {
	if line == 0 {
		return 0
	}
	return t.lines[line-1].end
}

func (t *stackText) Size() int { return t.start(len(t.lines)) }

func (t *stackText) Held() int {
	return cap(t.calls)*int(unsafe.Sizeof(view.Call{})) + cap(t.names) + cap(t.nameFrom)*strconv.IntSize/8 + cap(t.lines)*int(unsafe.Sizeof(stackLine{}))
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

// write fills a slice of the line's length. It starts at the end, since a call knows only its caller.
func (t *stackText) write(to []byte, line *stackLine) {
	var digits [21]byte
	ending := append(strconv.AppendUint(digits[:0], line.samples, 10), '\n')
	at := len(to) - len(ending)
	copy(to[at:], ending)
	for call := line.call; call != 0; call = t.calls[call].Caller {
		name := t.name(call)
		at -= len(name)
		copy(to[at:], name)
	}
	to[len(to)-len(ending)-1] = ' '
}
