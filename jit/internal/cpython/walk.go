package cpython

import (
	"encoding/binary"
	"path"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
)

// The entries of walker.bpf.c.
const (
	kindInterpreter = capture.KindOwn + iota
	kindFrame
	kindLoop
	kindCorrupt
	kindCode
	kindText1
	kindText2
	kindText4
	kindLines
	kindDescribed
)

const corruptProblem = "a Python frame was not what CPython makes: the process's memory is corrupt or paged out, or this is a patched build"

var corrupt = code.Marked(code.Unknown, corruptProblem)

// walk is the Python frames of one sample.
type walk struct {
	interpreter
	names []*code.Name // innermost first
	loops []loop
	whole bool
}

// loop is one call of the interpreter's C loop.
type loop struct {
	end     int    // of its frames in names
	address uint64 // in its native frame; 0 if that is to be found by counting
}

// function is a code object.
type function struct {
	method, file string
	lines        lineTable
	complete     bool
	byPosition   map[int64]*code.Name
	byLine       map[int32]*code.Name
}

// description is the entries that tell of a code object. Its slices point into them.
type description struct {
	id        uint64
	firstLine int32
	texts     [2]text // its name and its file
	textCount int
	lines     []byte
	complete  bool
}

type text struct {
	kind  capture.Kind
	bytes []byte
}

func (t text) String() string {
	var b strings.Builder
	width := 1 << (t.kind - kindText1)
	for rest := t.bytes; len(rest) >= width; rest = rest[width:] {
		var character [4]byte
		copy(character[:], rest[:width])
		b.WriteRune(rune(binary.LittleEndian.Uint32(character[:])))
	}
	return b.String()
}

// read fills s.walk, and keeps the descriptions.
func (s *source) read(walked []byte) {
	w := &s.walk
	*w = walk{names: w.names[:0], loops: w.loops[:0]}
	var d description
	for kind, entry := range capture.Entries(walked) {
		switch kind {
		case kindInterpreter:
			w.interpreter = interpreter{entry.Word(0), entry.Word(1), entry.Word(2), entry.Word(3)}
		case kindCode:
			d = description{id: entry.Word(0), firstLine: int32(entry.Word(1))}
		case kindText1, kindText2, kindText4:
			if d.textCount < len(d.texts) {
				d.texts[d.textCount] = text{kind, entry}
				d.textCount++
			}
		case kindLines:
			d.lines = append(d.lines, entry...)
		case kindDescribed:
			d.complete = true
		case kindFrame:
			if d.textCount == len(d.texts) {
				s.keep(&d)
			}
			d = description{}
			if name := s.nameAt(entry.Word(0), int64(entry.Word(1))); name != nil {
				w.names = append(w.names, name)
			}
		case kindLoop:
			w.loops = append(w.loops, loop{len(w.names), entry.Word(0)})
		case kindCorrupt:
			s.Problem(corruptProblem)
			w.names = append(w.names, corrupt)
		case capture.KindEnd:
			w.whole = true
		}
	}
	if n := len(w.loops); len(w.names) > 0 && (n == 0 || w.loops[n-1].end < len(w.names)) {
		w.loops = append(w.loops, loop{end: len(w.names)})
	}
}

// nameBytes estimates a name with its entries in two maps.
const nameBytes = 200

func (s *source) keep(d *description) {
	f := s.functions.Get(d.id)
	if f == nil || d.complete && !f.complete {
		f = &function{
			method: d.texts[0].String(), file: d.texts[1].String(), complete: d.complete,
			byPosition: map[int64]*code.Name{}, byLine: map[int32]*code.Name{},
		}
		if d.complete {
			f.lines = lineTable{s.walk.Minor, d.firstLine, d.lines}
		}
		if f.method == "<module>" {
			f.method += "@" + path.Base(f.file)
		} else if s.walk.Minor <= 10 {
			f.method = s.sources.qualify(f.method, f.file, d.firstLine)
		}
	}
	s.functions.Put(d.id, f, (2+len(f.byPosition))*nameBytes+len(f.method)+len(f.file)+len(f.lines.encoded), f.complete)
}

// nameAt returns nil for a frame that is no function of the program.
func (s *source) nameAt(id uint64, position int64) *code.Name {
	f := s.functions.Get(id)
	if f == nil {
		return capture.Undescribed
	} else if f.file == "__init__" && f.method == f.file { // the shim through which 3.13 and later call an __init__
		return nil
	}
	name := f.byPosition[position]
	if name != nil {
		return name
	}
	line, inCode := f.lines.at(position)
	if name = f.byLine[line]; name == nil {
		name = &code.Name{Frames: []code.Frame{{Method: f.method, File: f.file, Line: line}}, Tier: code.Interpreted}
		f.byLine[line] = name
	}
	if inCode {
		f.byPosition[position] = name
		s.functions.Grow(nameBytes)
	}
	return name
}
