package aot

import (
	"fmt"

	"github.com/proffs/proffs/jit/aot/internal/logline"
)

type stage uint8

const (
	beforeTitle stage = iota
	inMetadata
	inHeap
	afterEnd
)

// HotSpot has about 25 kinds, with short names.
const maxKinds, maxKindBytes = 256, 64

// parser gathers a map line by line.
type parser struct {
	path       string
	rereadable bool // it is a regular file; a pipe cannot be read again after its earlier parts
	number     int  // of the line
	unfinished bool // the line has no end, so it may be cut anywhere
	prefixedAt int  // the first line with a title that follows other text
	stage      stage
	heap       logline.Span
	room       int // bytes that may still be kept

	kinds      []Kind
	kindByName map[string]int
	lastKind   int

	image
	dumping *pointers // of the latest record, while its dump has words of interest
}

func newParser(maxBytes int) *parser {
	return &parser{room: maxBytes, kindByName: map[string]int{}}
}

func (p *parser) line(line []byte) error {
	shape, text := logline.Classify(line)
	switch {
	case shape == logline.Other:
		if p.stage == beforeTitle && p.prefixedAt == 0 && logline.HoldsTitle(text) {
			p.prefixedAt = p.number
		}
		return nil
	case shape == logline.Dropped:
		return refuse(Incomplete, p.path, "has lost lines to -Xlog:async at line %d, so log without that", p.number)
	case p.stage == beforeTitle:
		return p.firstLine(shape)
	case shape == logline.Title:
		return &Error{Fault: NotMap, text: fmt.Sprintf("%s holds a second map, from line %d; give each java command a file of its own", p.path, p.number)}
	case p.stage == afterEnd:
		return nil
	}
	switch shape {
	case logline.Dump:
		if p.dumping != nil && !p.dumping.add(text) {
			p.dumping = nil
		}
	case logline.Record:
		return p.record(text)
	case logline.Region:
		p.dumping, p.stage = nil, inMetadata
		if region := logline.ParseRegion(text); region.Name == "heap" {
			p.heap, p.stage = region, inHeap
		}
	case logline.End:
		p.stage = afterEnd
	}
	return nil
}

func (p *parser) firstLine(shape logline.Type) error {
	if shape == logline.Title {
		p.stage = inMetadata
		return nil
	}
	err := refuse(Incomplete, p.path, "lacks the start of its map: it has been cut or filtered, or is a rotated log without its parts (%s.0 and so on)", p.path)
	err.lacksStart = p.rereadable
	return err
}

func (p *parser) record(text []byte) error {
	p.dumping = nil
	kindName, size, name, ok := logline.ParseRecord(text)
	// A string in the heap can print a line break, so what looks like another record there is the program's text.
	if p.unfinished || p.stage == inHeap && string(kindName) != logline.HeapKind {
		return nil
	}
	if !ok {
		return p.damaged()
	}
	kind := p.kind(kindName)
	if kind == nil {
		return p.damaged()
	}
	kind.Objects++
	kind.Bytes += size

	which := recordKindOf(kind.Name)
	if which == ignored && (p.stage != inHeap || kind.Objects > 1) {
		return nil
	}
	address, ok := logline.Address(text)
	switch {
	case !ok:
		return p.damaged()
	case p.stage == inHeap:
		// Objects fill the heap from the first on. A streamed heap numbers them instead, from 1.
		kind.Bytes += p.heap.End - min(p.heap.End, max(p.heap.Start, address&^7))
		return nil
	}
	if p.room -= recordBytes + len(name); p.room < 0 {
		return &Error{Fault: TooLarge, text: p.path + " has more classes and methods than fit in the memory allowed for maps"}
	}
	p.dumping = p.add(which, address, uint32(size), name)
	return nil
}

// kind returns the totals of a kind, or nil if there can be no such kind.
func (p *parser) kind(name []byte) *Kind {
	if len(p.kinds) == 0 || p.kinds[p.lastKind].Name != string(name) {
		i, seen := p.kindByName[string(name)]
		if !seen {
			if i = len(p.kinds); i == maxKinds || len(name) > maxKindBytes {
				return nil
			}
			p.kinds = append(p.kinds, Kind{Name: string(name)})
			p.kindByName[p.kinds[i].Name] = i
		}
		p.lastKind = i
	}
	return &p.kinds[p.lastKind]
}

func (p *parser) damaged() error {
	return refuse(Incomplete, p.path, "is damaged at line %d, which is not of the form ADDRESS: @@ KIND SIZE", p.number)
}

func (p *parser) noMap(path, why string) error {
	if p.prefixedAt > 0 {
		return refuse(NotMap, path, "has text before its map's title at line %d, as a log collector adds, so cut that from every line", p.prefixedAt)
	}
	return refuse(NotMap, path, "is not an AOT map: %s", why)
}

func (p *parser) finish(path string) (*Map, error) {
	switch {
	case p.stage == beforeTitle:
		return nil, p.noMap(path, `it has no line such as "Static CDS archive map for"`)
	case p.stage != afterEnd:
		err := refuse(Incomplete, path, "is cut short: it lacks the map's last line, as when java is still writing it, was killed, or filled the disk")
		err.lacksEnd = true
		return nil, err
	case len(p.kinds) == 0 || p.kinds[0].Name == logline.HeapKind: // JDK 25 lists the heap even at that level
		return nil, refuse(Incomplete, path, "was logged at the info level, which lists no classes or methods")
	}
	m := p.link()
	m.Kinds = p.kinds
	return m, nil
}
