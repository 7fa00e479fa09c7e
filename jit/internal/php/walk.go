package php

import (
	"slices"

	"github.com/proffs/proffs/jit/internal/capture"
)

// The entries of walker.bpf.c.
const (
	kindExecutor = capture.KindOwn + iota
	kindThread
	kindFrame
	kindDelegator
	kindBuiltin
	kindCorrupt
	kindFunction
	kindName
	kindClass
	kindFile
	kindDescribed
)

// The flags of a zend_execute_data. callTop is set if C code made the call.
const (
	callCode      = 1 << 16
	callTop       = 1 << 17
	callGenerator = 1 << 24
)

// walk is the PHP frames of one sample.
type walk struct {
	executor
	mainThread    bool
	runsInnermost bool // the VM's register held the innermost frame
	frames        []frame
	builtins      []builtin
	runs          []run // innermost first, as are their frames and builtins
	delegators    int   // in the last run
	whole         bool
	corrupt       bool // it ended at what is no frame
}

type frame struct {
	function *function
	line     int32
}

// builtin is a call of a function that is written in C.
type builtin struct {
	function *function
	handler  uint64 // the address of its code
	fromC    bool
}

// run is the frames of one call of the loop, and the builtins that it has called, directly or not.
type run struct {
	frames, builtins extent
	kind             runKind
}

// extent is a part of a slice.
type extent struct{ start, end int }

// runKind is what a run's outermost frame is.
type runKind uint8

const (
	unknownRun runKind = iota
	scriptRun
	functionRun
	generatorRun
)

func kindOf(callInfo uint64) runKind {
	switch {
	case callInfo&callGenerator != 0:
		return generatorRun
	case callInfo&callCode != 0:
		return scriptRun
	}
	return functionRun
}

// read fills s.walk, and keeps the descriptions.
func (s *source) read(walked []byte) {
	w := &s.walk
	*w = walk{frames: w.frames[:0], builtins: w.builtins[:0], runs: w.runs[:0]}
	var d description
	for kind, entry := range capture.Entries(walked) {
		switch kind {
		case kindExecutor:
			w.executor = executorOf(entry)
		case kindThread:
			w.mainThread, w.runsInnermost = entry.Word(0) != 0, entry.Word(1) != 0
		case kindFunction:
			d = description{id: entry.Word(0), firstLine: int32(entry.Word(1))}
		case kindName:
			d.name = entry
		case kindClass:
			d.class = entry
		case kindFile:
			d.file = entry
		case kindDescribed:
			s.keep(&d)
		case kindFrame:
			w.frames = append(w.frames, frame{s.functions.Get(entry.Word(0)), int32(entry.Word(2))})
			if entry.Word(1)&callTop != 0 {
				w.endRun(kindOf(entry.Word(1)))
			}
		case kindDelegator:
			w.addDelegator(frame{s.functions.Get(entry.Word(0)), int32(entry.Word(2))})
		case kindBuiltin:
			w.builtins = append(w.builtins, builtin{s.functions.Get(entry.Word(0)), entry.Word(2), entry.Word(1)&callTop != 0})
		case kindCorrupt:
			w.markCorrupt()
			return
		case capture.KindEnd:
			w.whole = true
		}
	}
	if len(w.frames) > w.lastRun().frames.end {
		w.whole = false
		w.endRun(unknownRun)
	}
}

func (w *walk) markCorrupt() {
	w.corrupt, w.whole = true, false
	w.endRun(unknownRun)
}

func (w *walk) lastRun() (last run) {
	if len(w.runs) > 0 {
		last = w.runs[len(w.runs)-1]
	}
	return last
}

func (w *walk) endRun(kind runKind) {
	last := w.lastRun()
	w.runs = append(w.runs, run{extent{last.frames.end, len(w.frames)}, extent{last.builtins.end, len(w.builtins)}, kind})
	w.delegators = 0
}

// addDelegator adds to the run that has just ended. Each delegator is further in than the one before.
func (w *walk) addDelegator(f frame) {
	if len(w.runs) == 0 {
		return
	}
	last := &w.runs[len(w.runs)-1]
	w.frames = slices.Insert(w.frames, last.frames.end-w.delegators, f)
	last.frames.end++
	w.delegators++
}
