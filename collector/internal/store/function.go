package store

import "strings"

// FunctionEntry is what is known of a frame's function besides its name. It is apart from FrameEntry because many frames
// share one, and most reports never read it.
type FunctionEntry struct {
	Offset uint64 // 0 for an inlined function
	// Signature is only what follows the method's name, such as "(int) const", which many functions have in common.
	Signature      TextID
	Symbol         TextID
	StartLine      int32
	WholeSignature bool // Signature is all of it, as it does not start with the name
}

func (f FunctionEntry) hash() uint32 {
	return uint32(Mix(Mix(Mix(0, f.Offset), pair(f.Signature, f.Symbol)), uint64(f.StartLine)))
}

// FunctionRef is a FunctionID plus one, or NoFunction. Session files hold these numbers.
type FunctionRef uint32

// NoFunction is for a frame of which no more than the name is known.
const NoFunction FunctionRef = 0

// Ref returns the reference to a function.
func (id FunctionID) Ref() FunctionRef { return FunctionRef(id + 1) }

// ID is the inverse of Ref.
func (r FunctionRef) ID() FunctionID { return FunctionID(r - 1) }

// function interns what info says of one of a location's frames.
func (s *Store) function(info *FunctionInfo, frames []Frame, i int) FunctionRef {
	if info == nil {
		return NoFunction
	}
	var (
		entry    FunctionEntry
		declared Declaration
		rest     string
	)
	if len(info.Declarations) == len(frames) {
		declared = info.Declarations[i]
	}
	if i == len(frames)-1 {
		var follows bool
		rest, follows = strings.CutPrefix(info.Signature, frames[i].Method)
		entry.Offset, entry.WholeSignature = info.Offset, !follows && rest != ""
	}
	if entry.Offset == 0 && rest == "" && declared == (Declaration{}) {
		return NoFunction
	}
	entry.Signature, entry.Symbol, entry.StartLine = s.text(rest), s.text(declared.Symbol), declared.StartLine
	return Intern(&s.tables.Functions, &s.functions, entry).Ref()
}

// Offset returns where the physical function of a location starts, or 0 if that is not known.
func (t *Tables) Offset(l *LocationEntry) uint64 {
	if function := t.Frames.At(l.Physical()).Function; function != NoFunction {
		return t.Functions.At(function.ID()).Offset
	}
	return 0
}

// Signature returns a frame's name, with its parameters if they are known.
func (t *Tables) Signature(frame *FrameEntry) string {
	name := t.Texts.At(t.Methods.At(frame.Method).Name)
	if frame.Function == NoFunction {
		return name
	}
	function := t.Functions.At(frame.Function.ID())
	if function.WholeSignature {
		name = ""
	}
	return name + t.Texts.At(function.Signature)
}

// Declaration returns the zero value if none is known.
func (t *Tables) Declaration(frame *FrameEntry) Declaration {
	if frame.Function == NoFunction {
		return Declaration{}
	}
	function := t.Functions.At(frame.Function.ID())
	return Declaration{Symbol: t.Texts.At(function.Symbol), StartLine: function.StartLine}
}

// functionInfo is the inverse of Store.function.
func (t *Tables) functionInfo(l *LocationEntry) *FunctionInfo {
	info := &FunctionInfo{Offset: t.Offset(l), Signature: t.Signature(t.Frames.At(l.Physical()))}
	for id := l.First; id <= l.Physical(); id++ {
		info.Declarations = append(info.Declarations, t.Declaration(t.Frames.At(id)))
	}
	return info
}
