// Package otlp encodes samples as requests of OpenTelemetry's protocol for profiles. It sends nothing.
//
// Each process, with each set of values of its labels, is a resource. An OTLP profile has one type of value, so it has
// two profiles over the same stacks: one counts the samples, and the other adds up their periods. Every name is final:
// a reader needs none of the binaries. The dialect for Pyroscope has one profile.
package otlp

import (
	"crypto/rand"
	"iter"
	"math"
	"slices"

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
	Dialect       Dialect
	RequestBytes  int // a request ends at about this size
}

// Requests yields requests that together hold each sample once, and the number in each.
func (e *Encoder) Requests(b *Batch) iter.Seq2[*service.ExportProfilesServiceRequest, uint64] {
	return func(yield func(*service.ExportProfilesServiceRequest, uint64) bool) {
		r := e.newRequest(b, 0)
		for row := range b.History.From(0) {
			if r.bytes >= e.RequestBytes || e.Dialect == Pyroscope && len(r.merged) >= pyroscopeSamples {
				if !yield(r.finish(), r.samples) {
					return
				}
				r = e.newRequest(b, r.earlier+len(r.out))
			}
			r.add(row)
		}
		if r.samples > 0 {
			yield(r.finish(), r.samples)
		}
	}
}

// valueType is what a number measures.
type valueType struct{ name, unit string }

var countType = valueType{"samples", "count"}

// series describes one of the profiles that each resource has.
type series struct {
	sample, period valueType
	counts         bool // its values are numbers of samples, and not the sums of their periods
}

func (e *Encoder) seriesOf(b *Batch) []series {
	if e.Dialect == Pyroscope {
		return []series{pyroscopeSeries(b)}
	}
	name, unit := valueNames(b.Event)
	value := valueType{name, unit}
	return []series{{sample: value, period: value}, {sample: countType, period: value, counts: true}} // viewers show the first
}

// request is one being built.
type request struct {
	*dictionary
	encoder   *Encoder
	batch     *Batch
	series    []series
	out       []*profiles.ResourceProfiles
	earlier   int // resources in the batch's earlier requests
	resources map[resourceKey]*resourceProfiles
	tasks     map[store.TaskID]task
	merged    map[sampleKey]int // positions in a resource's profiles
	samples   uint64
	from, to  store.Time
}

// resourceKey tells resources apart.
type resourceKey struct {
	process store.ProcessID
	labels  store.LabelIDs // 0 for those that describe a thread
}

// resourceProfiles has a profile for each series. Their samples differ only in the values.
type resourceProfiles struct {
	profiles       []*profiles.Profile
	position       int // in the batch
	samples, value int64
}

type task struct {
	resource  *resourceProfiles
	thread    []int32
	generated frameType
}

// sampleKey tells samples apart: the protocol allows each only once in a profile.
type sampleKey struct {
	task  store.TaskID
	stack int32
}

func (e *Encoder) newRequest(b *Batch, earlier int) *request {
	return &request{
		dictionary: newDictionary(&b.Snapshot), encoder: e, batch: b, series: e.seriesOf(b), earlier: earlier, from: b.Since, to: b.End,
		resources: map[resourceKey]*resourceProfiles{}, tasks: map[store.TaskID]task{}, merged: map[sampleKey]int{},
	}
}

func (r *request) add(row *store.Row) {
	const sampleBytes = 20
	t := r.task(row.Task)
	id := sampleKey{row.Task, r.stack(row.Stack, t.generated)}
	i, seen := r.merged[id]
	if !seen {
		i = len(t.resource.profiles[0].Samples)
		r.merged[id] = i
		for _, p := range t.resource.profiles {
			p.Samples = append(p.Samples, &profiles.Sample{StackIndex: id.stack, AttributeIndices: t.thread, Values: []int64{0}})
			r.bytes += sampleBytes
		}
	}
	count, value := int64(row.Count()), int64(min(row.Value, math.MaxInt64))
	for n, p := range t.resource.profiles {
		if r.series[n].counts {
			p.Samples[i].Values[0] += count
		} else {
			p.Samples[i].Values[0] += value
		}
	}
	t.resource.samples, t.resource.value = t.resource.samples+count, t.resource.value+value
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
	t.resource = r.resource(o)
	t.generated = frameTypeOf(r.batch.Runtimes[r.Processes.At(entry.Process).Key])
	for l := range label.Label(label.Count) {
		if d := label.Lookup(l); d.PerThread {
			for _, a := range d.Attributes {
				t.thread = append(t.thread, r.attribute(a.Key, a.Value(new(r.Labels(entry)))))
			}
		}
	}
	if entry.TID != 0 {
		t.thread = append(t.thread, r.number(keyThreadID, int64(entry.TID)))
	}
	r.tasks[id] = t
	return t
}

func (r *request) resource(o resourceKey) *resourceProfiles {
	const resourceBytes = 300 // without its attributes
	if known := r.resources[o]; known != nil {
		return known
	}
	added := &resourceProfiles{position: r.earlier + len(r.out)}
	for _, s := range r.series {
		added.profiles = append(added.profiles, r.profile(s))
	}
	r.resources[o] = added
	attributes := r.encoder.describe(&r.batch.Tables, o)
	scope := &common.InstrumentationScope{Name: "proffs", Version: validText(r.encoder.Version)}
	if r.encoder.Dialect == Pyroscope {
		scope.Attributes = []*common.KeyValue{{Key: keyCounter, Value: textValue(r.batch.Counter)}, {Key: keyEvent, Value: textValue(pyroscopeLabel(r.batch.Event.Name))}}
	}
	r.out = append(r.out, &profiles.ResourceProfiles{
		SchemaUrl:     schemaURL,
		Resource:      &resource.Resource{Attributes: attributes},
		ScopeProfiles: []*profiles.ScopeProfiles{{SchemaUrl: schemaURL, Scope: scope, Profiles: added.profiles}},
	})
	r.bytes += resourceBytes
	for _, a := range slices.Concat(attributes, scope.Attributes) {
		r.bytes += entryBytes + len(a.Key) + len(a.Value.GetStringValue())
	}
	return added
}

func (r *request) valueType(t valueType) *profiles.ValueType {
	return &profiles.ValueType{TypeStrindex: r.text(t.name), UnitStrindex: r.text(t.unit)}
}

// profile has an id of its own, by which a store can tell a request that was sent again after its answer was lost.
func (r *request) profile(s series) *profiles.Profile {
	id := make([]byte, 16)
	rand.Read(id)
	return &profiles.Profile{
		SampleType: r.valueType(s.sample), PeriodType: r.valueType(s.period), ProfileId: id,
		AttributeIndices: []int32{r.attribute(keyCounter, r.batch.Counter), r.attribute(keyEvent, r.batch.Event.Name)},
	}
}

func (r *request) finish() *service.ExportProfilesServiceRequest {
	for _, one := range r.resources {
		start := uint64(int64(r.from) + r.WallOffset)
		if r.encoder.Dialect == Pyroscope {
			start += uint64(one.position) // its compaction keeps only one of the profiles with the same labels and time
		}
		for _, p := range one.profiles {
			p.TimeUnixNano, p.DurationNano, p.Period = start, uint64(r.to-r.from), one.value/max(one.samples, 1)
		}
	}
	return &service.ExportProfilesServiceRequest{ResourceProfiles: r.out, Dictionary: r.tables}
}
