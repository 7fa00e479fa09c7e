// Package rotation finds the earlier parts of a map that HotSpot's log has rotated.
//
// When NAME fills, HotSpot renames it NAME.0, then NAME.1, and so on round a ring of filecount names. It does the same
// to a NAME that it finds at start, so the ring may also hold earlier runs, and this run may begin anywhere in it.
// Copying loses the files' times, so the parts are joined by their content: each part's first address must follow the
// last of the part before.
package rotation

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"github.com/proffs/proffs/jit/aot/internal/logline"
)

// Open opens a file for reading. Its error matches fs.ErrNotExist if there is none.
type Open func(path string) (*os.File, error)

// Part is one file of a log.
type Part struct {
	Path string
	Size int64

	modified     time.Time
	starts, ends bool         // whether it has the map's title, and whether it has its last line
	head         addressRange // the first line with an address
	tail         addressRange // the last
}

// addressRange is the address of a part's first or last line and, for the last, the highest that the next line may
// have.
type addressRange struct {
	known    bool
	from, to uint64
}

// Why the parts could not be joined.
var (
	ErrNoParts = errors.New("there are no rotated parts")
	ErrBroken  = errors.New("the rotated parts do not lead from the start of a map to this file")
)

// Parts returns the files that hold the map whose end is in path, in order, with path last.
func Parts(path string, open Open) ([]Part, error) {
	last, err := peek(path, open)
	if err != nil {
		return nil, err
	}
	failure := ErrNoParts
	var best run
	for digits := 1; digits <= 3; digits++ { // numbers are padded to the width of filecount, which is at most 1000
		ring, err := siblings(path, digits, open)
		if err != nil {
			return nil, err
		}
		for i, first := range ring {
			if failure = ErrBroken; !first.starts {
				continue
			}
			if found := follow(slices.Concat(ring[i:], ring[:i]), last); found.likelierThan(best) {
				best = found
			}
		}
	}
	if best.parts == nil {
		return nil, failure
	}
	return append(best.parts, last), nil
}

// run is the parts of one java run's map, up to the one that the last file fits after.
type run struct {
	parts  []Part
	ownEnd bool // the next parts have a last line, so this may be an earlier run that is much like the last
}

func (r run) likelierThan(other run) bool {
	switch {
	case r.parts == nil || other.parts == nil:
		return r.parts != nil
	case r.ownEnd != other.ownEnd:
		return other.ownEnd
	}
	return r.parts[0].modified.After(other.parts[0].modified)
}

// follow goes round the ring from the start of a map for as long as each part continues the one before, and finds the
// part that last continues most closely.
func follow(ring []Part, last Part) run {
	var found run
	closest := uint64(math.MaxUint64)
	for i, part := range ring {
		if i > 0 && (part.starts || !mayFollow(ring[i-1], part)) {
			break
		}
		if found.ownEnd = part.ends; part.ends {
			break
		}
		gap := uint64(math.MaxUint64)
		if part.tail.known && last.head.known {
			gap = last.head.from - part.tail.from
		}
		if mayFollow(part, last) && gap <= closest {
			found.parts, closest = ring[:i+1], gap
		}
	}
	return found
}

func mayFollow(a, b Part) bool {
	return !a.tail.known || !b.head.known || a.tail.from <= b.head.from && b.head.from <= a.tail.to
}

func siblings(path string, digits int, open Open) ([]Part, error) {
	const mostMissing = 10 // someone may have deleted those of earlier runs
	var ring []Part
	for n, missing := 0, 0; missing < mostMissing; n++ {
		suffix := fmt.Sprintf("%0*d", digits, n)
		if len(suffix) > digits {
			break
		}
		part, err := peek(path+"."+suffix, open)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing++
		case err != nil:
			return nil, err
		default:
			ring, missing = append(ring, part), 0
		}
	}
	return ring, nil
}

// peek reads a file's two ends.
func peek(path string, open Open) (Part, error) {
	const window = 64 << 10
	file, err := open(path)
	if err != nil {
		return Part{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Part{}, err
	}
	part := Part{Path: path, Size: info.Size(), modified: info.ModTime()}
	if err := part.readHead(io.LimitReader(file, MaxPreamble)); err != nil {
		return Part{}, err
	}
	tail, err := io.ReadAll(io.NewSectionReader(file, max(0, part.Size-window), window))
	part.readTail(tail)
	return part, err
}

// MaxPreamble is how much of other logs may come before a map in its file.
const MaxPreamble = 64 << 20

func (p *Part) readHead(file io.Reader) error {
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadSlice('\n')
		switch shape, text := logline.Classify(line); shape {
		case logline.Title:
			p.starts = true
			return nil
		case logline.Region, logline.End: // a new region may be anywhere
			return nil
		case logline.Dump, logline.Record:
			if p.head.from, p.head.known = logline.Address(text); shape == logline.Record {
				p.head.from-- // a dump may have the address of the line before it, but a record's is higher
			}
			return nil
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (p *Part) readTail(lines []byte) {
	// Classes are aligned, which leaves gaps, and a heap object's record does not give its size.
	const mostGap, mostObject = 4 << 10, 256 << 10
	for line := range bytes.Lines(lines) {
		shape, text := logline.Classify(line)
		reach := uint64(8 * logline.WordsPerDump)
		switch shape {
		case logline.End:
			p.ends = true
		case logline.Region:
			p.tail = addressRange{}
		case logline.Record:
			_, size, _, _ := logline.ParseRecord(text) // a damaged one is refused when the part is read
			if reach = size + mostGap; size == 0 {
				reach = mostObject
			}
			fallthrough
		case logline.Dump:
			address, ok := logline.Address(text)
			p.tail = addressRange{ok, address, address + reach}
		}
	}
}
