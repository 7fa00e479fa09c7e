// Package pprof writes traces as gzipped profile.proto, for "go tool pprof" and the tools that read its format.
//
// Every name is final, and the mappings say so: a reader needs none of the binaries.
package pprof

import (
	"encoding/binary"
	"io"
	"iter"
	"math"
	"time"

	"github.com/google/pprof/profile"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/text"
)

// Profile is what to write.
type Profile struct {
	Event, Unit string
	Start, End  time.Time // zero if unknown
	Notes       []string
	Traces      iter.Seq[view.Trace]
}

// Write writes a sample for each trace. Its two values are the number of samples and the sum of their periods.
func Write(w io.Writer, p Profile) error {
	value := &profile.ValueType{Type: text.Sentence(p.Event), Unit: "count"}
	if p.Unit == "nanoseconds" { // the only one of our units that pprof can scale
		value.Unit = p.Unit
	}
	b := builder{
		out: &profile.Profile{
			SampleType:        []*profile.ValueType{{Type: "samples", Unit: "count"}, value},
			DefaultSampleType: value.Type,
			PeriodType:        value,
		},
		mappings:  map[image]*profile.Mapping{},
		functions: map[function]*profile.Function{},
		locations: map[string]*profile.Location{},
	}
	var total view.Weight
	for trace := range p.Traces {
		b.add(trace)
		total.Samples += trace.Samples
		total.Value += trace.Value
	}
	b.out.Period = int64(total.Value / max(total.Samples, 1))
	if !p.Start.IsZero() {
		b.out.TimeNanos, b.out.DurationNanos = p.Start.UnixNano(), int64(max(p.End.Sub(p.Start), 0))
	}
	for _, note := range p.Notes {
		b.out.Comments = append(b.out.Comments, text.Sentence(note))
	}
	return b.out.Write(w)
}

type (
	image    struct{ path, buildID string }
	function struct{ method, file string }
)

type builder struct {
	out       *profile.Profile
	mappings  map[image]*profile.Mapping
	functions map[function]*profile.Function
	locations map[string]*profile.Location
	key       []byte
}

// printable escapes as the tables do: the format wants UTF-8, and pprof prints names to a terminal as they are.
func printable(name string) string { return text.Escape(name, `\`) }

func (b *builder) add(t view.Trace) {
	s := &profile.Sample{Value: []int64{int64(t.Samples), int64(t.Value)}, Label: map[string][]string{}}
	for key, name := range map[string]string{"process": t.Process, "thread": t.Thread, "cgroup": t.Cgroup} {
		if name != "" {
			s.Label[key] = []string{printable(name)}
		}
	}
	if t.PID != 0 {
		s.NumLabel = map[string][]int64{"pid": {int64(t.PID)}}
	}
	// pprof wants the innermost first, and a function with all that is inlined in it as one location.
	for end := len(t.Frames); end > 0; {
		start := end - 1
		for start > 0 && t.Frames[start].Inlined {
			start--
		}
		s.Location = append(s.Location, b.location(t.Frames[start:end]))
		end = start
	}
	b.out.Sample = append(b.out.Sample, s)
}

// location goes by names as well as address: JIT code reuses addresses, and kernel frames have none.
func (b *builder) location(frames []view.TraceFrame) *profile.Location {
	mapping := b.mapping(image{frames[0].Image, frames[0].BuildID})
	b.key = binary.AppendUvarint(binary.AppendUvarint(b.key[:0], mapping.ID), frames[0].Address)
	for _, f := range frames {
		b.key = binary.AppendVarint(binary.AppendUvarint(b.key, b.function(f).ID), int64(f.Line))
	}
	l := b.locations[string(b.key)]
	if l == nil {
		l = &profile.Location{ID: uint64(len(b.out.Location) + 1), Mapping: mapping, Address: frames[0].Address}
		for i := len(frames) - 1; i >= 0; i-- {
			l.Line = append(l.Line, profile.Line{Function: b.function(frames[i]), Line: int64(frames[i].Line)})
		}
		b.locations[string(b.key)] = l
		b.out.Location = append(b.out.Location, l)
	}
	return l
}

// mapping spans the whole address space, which tells pprof that addresses are the ELF file's own.
func (b *builder) mapping(i image) *profile.Mapping {
	m := b.mappings[i]
	if m == nil {
		m = &profile.Mapping{
			ID: uint64(len(b.out.Mapping) + 1), Limit: math.MaxUint64, File: printable(i.path), BuildID: printable(i.buildID),
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		b.mappings[i] = m
		b.out.Mapping = append(b.out.Mapping, m)
	}
	return m
}

// function leaves SystemName empty. Were it the same as Name, pprof would strip template arguments from the name.
func (b *builder) function(frame view.TraceFrame) *profile.Function {
	key := function{frame.Method, frame.File}
	f := b.functions[key]
	if f == nil {
		f = &profile.Function{ID: uint64(len(b.out.Function) + 1), Name: printable(frame.Method), Filename: printable(frame.File)}
		b.functions[key] = f
		b.out.Function = append(b.out.Function, f)
	}
	return f
}
