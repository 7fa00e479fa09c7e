package v8

import (
	"bytes"
	"slices"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/lru"
)

const (
	maxSourceLength = 24 << 20
	maxLines        = 1 << 20
	maxScriptBytes  = 8 << 20 // of all that one process's tables of lines take
	scriptBytes     = 112
	chunkBytes      = 64 << 10
)

// script is what tells one from any other, and how its lines count.
type script struct {
	address      uint64 // tagged, and as it was when it was seen
	thread, id   int32
	firstLine    int32 // from 0
	sourceLength int
}

// lineEnds is the positions of the characters that end a script's lines. V8 has such a table only once it has needed one.
type lineEnds []int32

// scripts holds the lines of those that have been read. The source itself is not kept.
type scripts struct {
	ends  map[script]*scriptLines
	bytes int
}

type scriptLines struct {
	ends   lineEnds
	usedAt code.Time
}

func (l *scriptLines) bytes() int { return scriptBytes + 4*cap(l.ends) }

// trim drops the lines that were asked for longest ago.
func (c *scripts) trim(limit int) {
	if c.bytes <= limit {
		return
	}
	var census lru.Census
	for _, l := range c.ends {
		census.Add(l.usedAt, l.bytes())
	}
	cutoff, kept := census.Cutoff(limit), scripts{ends: map[script]*scriptLines{}}
	for of, l := range c.ends {
		if l.usedAt > cutoff {
			kept.ends[of], kept.bytes = l, kept.bytes+l.bytes()
		}
	}
	*c = kept
}

// line returns that of a position, or 0 if the script has not been read.
func (c *scripts) line(of script, position int32) int32 {
	l, read := c.ends[of]
	if !read || position < 0 || int(position) > of.sourceLength {
		return 0
	}
	l.usedAt = code.Now()
	before, _ := slices.BinarySearch(l.ends, position)
	if before >= maxLines {
		return 0
	}
	return max(of.firstLine+int32(before)+1, 0)
}

// load reads the lines of a script, which is now at o, unless that has been done.
func (c *scripts) load(h *heap, of script, o heapObject) bool {
	if _, read := c.ends[of]; read {
		return true
	}
	source, ok := h.field(o, scriptSource)
	if length, isString := h.stringLength(source); !ok || !isString || length != of.sourceLength {
		return false
	}
	ends, ok := h.lineEnds(source, of.sourceLength)
	// The collector may have moved the source meanwhile, and given its memory to other objects.
	h.forget()
	if again, still := h.field(o, scriptSource); !ok || !still || again != source {
		return false
	}
	l := &scriptLines{ends, code.Now()}
	size := l.bytes()
	if c.ends == nil || c.bytes+size > maxScriptBytes {
		*c = scripts{ends: map[script]*scriptLines{}}
	}
	c.ends[of], c.bytes = l, c.bytes+size
	return true
}

func (h *heap) lineEnds(source heapObject, length int) (lineEnds, bool) {
	pieces, ok := h.pieces(source)
	if !ok || 2*length > h.budget {
		return nil, false
	}
	var finder lineFinder
	buffer := make([]byte, min(2*length, chunkBytes))
	for _, p := range pieces {
		if p.length > length-int(finder.position) {
			return nil, false
		}
		for at, end := 0, p.length*p.width; at < end && len(finder.ends) < maxLines; at += len(buffer) {
			chunk := buffer[:min(end-at, len(buffer))]
			if !h.read(p.address+uint64(at), chunk) {
				return nil, false
			}
			finder.add(chunk, p.width)
		}
	}
	return slices.Clone(finder.ends[:min(len(finder.ends), maxLines)]), true
}

// lineFinder counts lines as JavaScript does.
type lineFinder struct {
	ends        lineEnds
	position    int32
	afterReturn bool
}

func (f *lineFinder) add(chunk []byte, width int) {
	const lineSeparator, paragraphSeparator = 0x2028, 0x2029
	if width == 1 && !f.afterReturn && bytes.IndexByte(chunk, '\r') < 0 { // nearly always, and many times faster
		for line := range bytes.Lines(chunk) {
			if f.position += int32(len(line)); line[len(line)-1] == '\n' {
				f.ends = append(f.ends, f.position-1)
			}
		}
		return
	}
	for ; len(chunk) >= width; chunk, f.position = chunk[width:], f.position+1 {
		unit := unitAt(chunk, width)
		switch {
		case unit == '\n' && f.afterReturn:
			f.ends[len(f.ends)-1] = f.position
		case unit == '\n', unit == '\r', unit == lineSeparator, unit == paragraphSeparator:
			f.ends = append(f.ends, f.position)
		}
		f.afterReturn = unit == '\r'
	}
}
