// Package pprof writes traces as gzipped profile.proto, for "go tool pprof" and the tools that read its format.
//
// Every name is final, and the mappings say so: a reader needs none of the binaries. Each entry is compressed as
// soon as it is met. pprof's own library can write only a whole profile.Profile, which for a million samples takes
// 2.5 GB and five times the CPU time; the tests read our output with it.
package pprof

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

// Profile is what to write.
type Profile struct {
	Event, Unit string
	Start, End  time.Time // zero if unknown
	Notes       []string
	Traces      Traces
}

// Traces is [view.View.NumberedTraces].
type Traces func(location func([]view.TraceFrame) uint32, task func(view.Trace) uint32) iter.Seq2[[]uint32, []view.NumberedTask]

// Write writes a sample for each stack and set of labels. Its two values are the number of samples and the sum of their periods.
func Write(w io.Writer, p Profile) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	e := encoder{
		out:     bufio.NewWriterSize(zipped, 64<<10),
		strings: newNumbering(), functions: newNumbering(), locations: newNumbering(),
		mappings: map[image]uint64{}, tasks: map[string]uint32{},
	}
	e.text("")
	unit := "count"
	if p.Unit == "nanoseconds" || p.Unit == "bytes" { // those of our units that pprof can scale
		unit = p.Unit
	}
	usualNames := map[string]string{"alloc": "alloc_space", "heap": "inuse_space"}
	event := e.text(cmp.Or(usualNames[p.Event], text.Sentence(p.Event)))
	value := message(nil).number(valueType, event).number(valueUnit, e.text(unit))
	e.emit(profileSampleType, message(nil).number(valueType, e.text("samples")).number(valueUnit, e.text("count")))
	e.emit(profileSampleType, value)
	e.emit(profilePeriodType, value)
	var total view.Weight
	for locations, tasks := range p.Traces(e.location, e.task) {
		e.samples(locations, tasks)
		for _, task := range tasks {
			total.Samples += task.Samples
			total.Value += task.Value
		}
	}
	last := message(nil).number(profileDefaultSampleType, event).number(profilePeriod, total.Value/max(total.Samples, 1))
	if !p.Start.IsZero() {
		last = last.number(profileTime, uint64(p.Start.UnixNano())).number(profileDuration, uint64(max(p.End.Sub(p.Start), 0)))
	}
	for _, note := range p.Notes {
		last = last.number(profileComment, e.text(text.Sentence(note)))
	}
	_, err := e.out.Write(last)
	return cmp.Or(err, e.out.Flush(), zipped.Close())
}

type image struct{ path, buildID string }

// encoder numbers each entry, and writes it at its first use.
type encoder struct {
	out                           *bufio.Writer
	strings, functions, locations numbering // the last two by their fields other than the id
	mappings                      map[image]uint64
	tasks                         map[string]uint32 // by their labels
	labels                        []message         // by task

	field, body, place, line, packed, key message // scratch
}

func (e *encoder) emit(field protowire.Number, content []byte) {
	e.field = e.field[:0].bytes(field, content)
	_, _ = e.out.Write(e.field) // Flush reports a failure
}

func (e *encoder) text(s string) uint64 {
	e.key = append(e.key[:0], s...)
	number, isNew := e.strings.of(e.key)
	if isNew {
		e.emit(profileString, e.key)
	}
	return number - 1
}

// name escapes as the tables do: the format wants UTF-8, and pprof prints names to a terminal as they are.
func (e *encoder) name(s string) uint64 { return e.text(text.Escape(s, `\`)) }

// samples writes those of one stack. pprof wants the innermost location first, as they come.
func (e *encoder) samples(locations []uint32, tasks []view.NumberedTask) {
	e.packed = e.packed[:0]
	for _, id := range locations {
		e.packed = binary.AppendUvarint(e.packed, uint64(id))
	}
	e.body = e.body[:0].bytes(sampleLocations, e.packed)
	stack := len(e.body)
	for _, task := range tasks {
		e.packed = binary.AppendUvarint(binary.AppendUvarint(e.packed[:0], task.Samples), task.Value)
		e.body = append(e.body[:stack].bytes(sampleValues, e.packed), e.labels[task.Number]...)
		e.emit(profileSample, e.body)
	}
}

// task numbers the sets of labels. They have no TID, so threads of one name share a number.
func (e *encoder) task(t view.Trace) uint32 {
	var labels message
	values := map[string]string{"process": t.Process}
	for l, value := range t.Labels {
		values[view.Label(l).String()] = value
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if name := values[key]; name != "" {
			labels = labels.bytes(sampleLabel, message(nil).number(labelKey, e.text(key)).number(labelString, e.name(name)))
		}
	}
	if t.PID != 0 {
		labels = labels.bytes(sampleLabel, message(nil).number(labelKey, e.text("pid")).number(labelNumber, uint64(t.PID)))
	}
	number, known := e.tasks[string(labels)]
	if !known {
		number = uint32(len(e.labels))
		e.tasks[string(labels)], e.labels = number, append(e.labels, labels)
	}
	return number
}

// location tells locations apart by names as well as address: JIT code reuses addresses, and kernel frames have none.
func (e *encoder) location(frames []view.TraceFrame) uint32 {
	e.place = e.place[:0].number(locationMapping, e.mapping(image{frames[0].Image, frames[0].BuildID})).number(locationAddress, frames[0].Address)
	for i := len(frames) - 1; i >= 0; i-- {
		f := &frames[i]
		e.line = e.line[:0].number(lineFunction, e.function(f)).number(lineNumber, uint64(f.Line))
		e.place = e.place.bytes(locationLine, e.line)
	}
	id, isNew := e.locations.of(e.place)
	if isNew {
		e.place = e.place.number(locationID, id)
		e.emit(profileLocation, e.place)
	}
	return uint32(id)
}

// mapping spans the whole address space, which tells pprof that addresses are the ELF file's own.
func (e *encoder) mapping(i image) uint64 {
	id, known := e.mappings[i]
	if !known {
		id = uint64(len(e.mappings) + 1)
		e.mappings[i] = id
		e.emit(profileMapping, message(nil).number(mappingID, id).number(mappingLimit, math.MaxUint64).
			number(mappingFile, e.name(i.path)).number(mappingBuildID, e.name(i.buildID)).
			number(mappingHasFunctions, 1).number(mappingHasFiles, 1).number(mappingHasLines, 1).number(mappingHasInlineFrames, 1))
	}
	return id
}

// function has no system name. Were it the same as the name, pprof would strip template arguments from the name.
//
// "go build -pgo" finds a call by its line's distance from the start line, and a generic function by its symbol, whose
// backslashes must stay as they are.
func (e *encoder) function(f *view.TraceFrame) uint64 {
	name := text.Escape(f.Symbol, "")
	if name == "" {
		name = text.Escape(f.Method, `\`)
	}
	nameIndex, file := e.text(name), e.name(f.File)
	e.key = e.key[:0].number(functionName, nameIndex).number(functionFile, file).number(functionStartLine, uint64(f.StartLine))
	id, isNew := e.functions.of(e.key)
	if isNew {
		e.packed = append(e.packed[:0].number(functionID, id), e.key...)
		e.emit(profileFunction, e.packed)
	}
	return id
}
