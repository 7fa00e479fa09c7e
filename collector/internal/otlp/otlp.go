// Package otlp encodes samples as requests of OpenTelemetry's protocol for profiles. It sends nothing.
//
// Each process, with each set of values of its labels, is a resource. An OTLP profile has one type of value, so it has
// two profiles over the same stacks: one counts the samples, and the other adds up their periods. Every name is final:
// a reader needs none of the binaries.
package otlp

import (
	"crypto/rand"
	"iter"
	"math"

	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profiles "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	resource "go.opentelemetry.io/proto/slim/otlp/resource/v1"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

// Protocol is the release of opentelemetry-proto that the types come from, and the package of its profiles.
const Protocol = "otlp/1.11 profiles/v1development"

// Batch is some samples of one counter: the rows of a history. Since and End are widened to cover them.
type Batch struct {
	store.Snapshot
	Counter  string
	Event    event.Event
	Runtimes map[store.ProcessKey]string // as jit reports them, such as "hotspot 21.0.4"
}

// Encoder is what all requests have in common.
type Encoder struct {
	Host, Version string
	Labels        map[string]string // for every resource, in place of our own attributes of the same key
	RequestBytes  int               // a request ends at about this size
}

// Requests yields requests that together hold each sample once, and the number in each.
func (e *Encoder) Requests(b *Batch) iter.Seq2[*service.ExportProfilesServiceRequest, uint64] {
	return func(yield func(*service.ExportProfilesServiceRequest, uint64) bool) {
		r := e.newRequest(b)
		for row := range b.History.From(0) {
			if r.bytes >= e.RequestBytes {
				if !yield(r.finish(), r.samples) {
					return
				}
				r = e.newRequest(b)
			}
			r.add(row)
		}
		if r.samples > 0 {
			yield(r.finish(), r.samples)
		}
	}
}

// request is one being built.
type request struct {
	*dictionary
	encoder  *Encoder
	batch    *Batch
	out      []*profiles.ResourceProfiles
	pairs    map[resourceKey]*profilePair
	tasks    map[store.TaskID]task
	merged   map[sampleKey]int // positions in a pair's samples
	samples  uint64
	from, to store.Time
}

// resourceKey tells resources apart.
type resourceKey struct {
	process store.ProcessID
	labels  store.LabelIDs // 0 for those that describe a thread
}

// profilePair is the profiles of a resource. Their samples differ only in the values.
type profilePair struct{ counts, values *profiles.Profile }

type task struct {
	pair      *profilePair
	thread    []int32
	generated frameType
}

// sampleKey tells samples apart: the protocol allows each only once in a profile.
type sampleKey struct {
	task  store.TaskID
	stack int32
}

func (e *Encoder) newRequest(b *Batch) *request {
	return &request{
		dictionary: newDictionary(&b.Snapshot), encoder: e, batch: b, from: b.Since, to: b.End,
		pairs: map[resourceKey]*profilePair{}, tasks: map[store.TaskID]task{}, merged: map[sampleKey]int{},
	}
}

func (r *request) add(row *store.Row) {
	const sampleBytes = 40 // in both profiles
	t := r.task(row.Task)
	counts, values := t.pair.counts, t.pair.values
	id := sampleKey{row.Task, r.stack(row.Stack, t.generated)}
	i, seen := r.merged[id]
	if !seen {
		i = len(counts.Samples)
		r.merged[id] = i
		for _, p := range [...]*profiles.Profile{counts, values} {
			p.Samples = append(p.Samples, &profiles.Sample{StackIndex: id.stack, AttributeIndices: t.thread, Values: []int64{0}})
		}
		r.bytes += sampleBytes
	}
	counts.Samples[i].Values[0] += int64(row.Count())
	values.Samples[i].Values[0] += int64(min(row.Value, math.MaxInt64))
	r.samples += row.Count()
	r.from, r.to = min(r.from, row.Time), max(r.to, row.Time+1)
}

func (r *request) task(id store.TaskID) task {
	t, seen := r.tasks[id]
	if seen {
		return t
	}
	entry := r.Tasks.At(id)
	o := resourceKey{process: entry.Process}
	for l := range label.Label(label.Count) {
		if !label.Lookup(l).PerThread {
			o.labels[l] = entry.Labels[l]
		}
	}
	t.pair = r.pair(o)
	t.generated = frameTypeOf(r.batch.Runtimes[r.Processes.At(entry.Process).Key])
	for l := range label.Label(label.Count) {
		if d := label.Lookup(l); d.PerThread {
			t.thread = append(t.thread, r.attribute(d.Attribute, d.AttributeValue(r.Texts.At(entry.Labels[l]))))
		}
	}
	if entry.TID != 0 {
		t.thread = append(t.thread, r.number(keyThreadID, int64(entry.TID)))
	}
	r.tasks[id] = t
	return t
}

func (r *request) pair(o resourceKey) *profilePair {
	const resourceBytes = 300 // without its attributes
	if pair := r.pairs[o]; pair != nil {
		return pair
	}
	value := r.valueType(valueNames(r.batch.Event))
	pair := &profilePair{counts: r.profile(r.valueType("samples", "count"), value), values: r.profile(value, value)}
	r.pairs[o] = pair
	attributes := r.encoder.describe(&r.batch.Tables, o)
	r.out = append(r.out, &profiles.ResourceProfiles{
		SchemaUrl: schemaURL,
		Resource:  &resource.Resource{Attributes: attributes},
		ScopeProfiles: []*profiles.ScopeProfiles{{
			SchemaUrl: schemaURL,
			Scope:     &common.InstrumentationScope{Name: "proffs", Version: validText(r.encoder.Version)},
			Profiles:  []*profiles.Profile{pair.values, pair.counts}, // viewers show the first
		}},
	})
	r.bytes += resourceBytes
	for _, a := range attributes {
		r.bytes += entryBytes + len(a.Key) + len(a.Value.GetStringValue())
	}
	return pair
}

func (r *request) valueType(name, unit string) *profiles.ValueType {
	return &profiles.ValueType{TypeStrindex: r.text(name), UnitStrindex: r.text(unit)}
}

// profile has an id of its own, by which a store can tell a request that was sent again after its answer was lost.
func (r *request) profile(sampleType, periodType *profiles.ValueType) *profiles.Profile {
	id := make([]byte, 16)
	rand.Read(id)
	return &profiles.Profile{
		SampleType: sampleType, PeriodType: periodType, ProfileId: id,
		AttributeIndices: []int32{r.attribute(keyCounter, r.batch.Counter), r.attribute(keyEvent, r.batch.Event.Name)},
	}
}

func (r *request) finish() *service.ExportProfilesServiceRequest {
	for _, pair := range r.pairs {
		period := total(pair.values) / max(total(pair.counts), 1)
		for _, p := range [...]*profiles.Profile{pair.counts, pair.values} {
			p.TimeUnixNano, p.DurationNano, p.Period = uint64(int64(r.from)+r.WallOffset), uint64(r.to-r.from), period
		}
	}
	return &service.ExportProfilesServiceRequest{ResourceProfiles: r.out, Dictionary: r.tables}
}

func total(p *profiles.Profile) (sum int64) {
	for _, sample := range p.Samples {
		sum += sample.Values[0]
	}
	return sum
}
