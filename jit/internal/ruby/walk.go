package ruby

import (
	"path"
	"strings"

	"github.com/proffs/proffs/jit/internal/capture"
	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/remote"
)

// The entries of walker.bpf.c.
const (
	kindInterpreter = capture.KindOwn + iota
	kindContext
	kindFrame
	kindFunction
	kindLabel
	kindBaseLabel
	kindPath
	kindClass
	kindSingletonOf
	kindLiteral
	kindDescribed
)

// The flags of a frame's entry.
const (
	flagFinish = 1 << iota
	flagC
	flagCorrupt
)

const corruptProblem = "a control frame was not what Ruby makes: the process's memory is corrupt, or this is a patched build"

var (
	corrupt    = code.Marked(code.Unknown, corruptProblem)
	unreadable = code.Marked(code.Unknown,
		"a Ruby frame could not be read at the sample: Ruby was making or moving it, or its memory was paged out")
)

// walk is the control frames of one sample.
type walk struct {
	interpreter
	vmStack uint64  // the lowest address of the stack that has the control frames
	tag     uint64  // the innermost rb_vm_tag, which lies in their native stack; or 0
	frames  []frame // innermost first
	whole   bool
}

type frame struct {
	name     *code.Name
	function *function // nil if it is not known
	inC      bool      // it is a method that is written in C
	address  uint64    // of that C function
	finish   bool      // the C loop was called to run it, and returns when it does
}

func (f frame) isNamed() bool { return f.function != nil }

// function is an iseq, or a method that is written in C.
type function struct {
	method, file string
	firstLine    int32
	byLine       map[int32]*code.Name
	compiled     *code.Name
}

// description is the entries that tell of a function. Its slices point into them.
type description struct {
	id                            uint64
	firstLine                     int32
	label, baseLabel, path, class []byte
	singleton, failed             bool
}

const maxTextBytes = 4096

func (d *description) set(kind capture.Kind, text []byte) {
	switch kind {
	case kindLabel:
		d.label = text
	case kindBaseLabel:
		d.baseLabel = text
	case kindPath:
		d.path = text
	case kindClass, kindSingletonOf:
		d.class, d.singleton = text, kind == kindSingletonOf
	}
}

func interpreterOf(entry capture.Entry) interpreter {
	return interpreter{entry.Word(0), entry.Word(1), entry.Word(2)}
}

// read fills s.walk, and keeps the descriptions.
func (s *source) read(walked []byte) {
	w := &s.walk
	*w = walk{frames: w.frames[:0]}
	var d description
	for kind, entry := range capture.Entries(walked) {
		switch kind {
		case kindInterpreter:
			w.interpreter = interpreterOf(entry)
		case kindContext:
			w.vmStack, w.tag = entry.Word(0), entry.Word(3)
		case kindFunction:
			d = description{id: entry.Word(0), firstLine: int32(entry.Word(1))}
		case kindLabel, kindBaseLabel, kindPath, kindClass, kindSingletonOf:
			d.set(kind, entry)
		case kindLiteral:
			literal := make([]byte, min(entry.Word(2), maxTextBytes))
			d.failed = d.failed || s.Memory.Read(remote.Span{Address: entry.Word(1), Into: literal}) != nil || !s.StillRuns()
			d.set(capture.Kind(entry.Word(0)), literal)
		case kindDescribed:
			if !d.failed {
				s.keep(&d)
			}
		case kindFrame:
			w.frames = append(w.frames, s.frameOf(entry.Word(0), entry.Word(1), entry.Word(2)))
		case capture.KindEnd:
			w.whole = true
		}
	}
}

func (s *source) frameOf(id, position, flags uint64) frame {
	f := frame{function: s.functions.Get(id), inC: flags&flagC != 0, finish: flags&flagFinish != 0}
	line := int32(position)
	if f.inC {
		f.address, line = position, 0
	}
	switch innermost := len(s.walk.frames) == 0; {
	case f.function != nil:
		f.name = s.nameAt(f.function, line)
	case flags&flagCorrupt != 0 && !innermost:
		f.name = corrupt
	case id == 0:
		f.name = unreadable
	default:
		f.name = capture.Undescribed
	}
	return f
}

// nameBytes estimates a name with its entry in a map.
const nameBytes = 160

func (s *source) keep(d *description) {
	f := s.functions.Get(d.id)
	if f == nil {
		f = &function{method: d.method(), file: text(d.path), firstLine: d.firstLine, byLine: map[int32]*code.Name{}}
	}
	s.functions.Put(d.id, f, (3+len(f.byLine))*nameBytes+len(f.method)+len(f.file), true)
}

// method spells a name as Ruby's own backtraces have since 3.4, and adds the file where all files have the same name.
func (d *description) method() string {
	label, base := text(d.label), text(d.baseLabel)
	if base == "" || !strings.HasSuffix(label, base) {
		base = label
	}
	within := strings.TrimSuffix(label, base) // such as "block in "
	switch class := text(d.class); {
	case base == "<main>", base == "<top (required)>":
		return label + "@" + path.Base(text(d.path))
	case class == "", class[0] == '#': // the latter is within a module that has no name
		return label
	case d.singleton:
		return within + class + "." + base
	default:
		return within + class + "#" + base
	}
}

func text(bytes []byte) string { return strings.ToValidUTF8(string(bytes), "\uFFFD") }

func (s *source) nameAt(f *function, line int32) *code.Name {
	name := f.byLine[line]
	if name == nil {
		name = f.newName(line, code.Interpreted)
		f.byLine[line] = name
		s.functions.Grow(nameBytes)
	}
	return name
}

// compiledName is for a function that is running as machine code. If it has made no call that has a frame, its control
// frame's pc may be stale, or another function's. It then gets the line where it begins.
func (f *function) compiledName() *code.Name {
	if f.compiled == nil {
		f.compiled = f.newName(f.firstLine, code.Optimized)
	}
	return f.compiled
}

func (f *function) newName(line int32, tier code.Tier) *code.Name {
	return &code.Name{Frames: []code.Frame{{Method: f.method, File: f.file, Line: max(line, 0)}}, Tier: tier}
}
