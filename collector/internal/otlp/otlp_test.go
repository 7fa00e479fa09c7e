package otlp

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	service "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	profiles "go.opentelemetry.io/proto/slim/otlp/profiles/v1development"
	"google.golang.org/protobuf/proto"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/view"
)

const wallOffset = 1_800_000_000e9

// stack is keys into a list of locations, innermost first.
type stack struct {
	keys []int
	all  []store.Location
}

func (s stack) Len() int                      { return len(s.keys) }
func (s stack) Key(i int) store.Key           { return store.Key(s.keys[i]) }
func (s stack) Location(i int) store.Location { return s.all[s.keys[i]] }

func batchOf(s *store.Store, inline bool) *Batch {
	return &Batch{
		Snapshot: *s.Snapshot(store.Moment{Since: 100, End: 200, WallOffset: wallOffset, Inline: inline}),
		Counter:  "default", Event: event.Event{Name: "cpu-clock", Kind: event.Clock, Unit: "nanoseconds"},
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomStore(r *rand.Rand, places, samples, depth int) *store.Store {
	locations := make([]store.Location, places)
	for i := range locations {
		l := store.Location{Image: pick(r, "/bin/a", "/lib/\xff.so"), BuildID: pick(r, "", "ab12", "hash:77"), Address: r.Uint64N(uint64(places)), Tier: store.Native}
		for range 1 + r.IntN(3) {
			l.Frames = append(l.Frames, store.Frame{Method: fmt.Sprint(pick(r, "f", "g\xfe", "g\xfd"), r.IntN(places)), File: pick(r, "", "x.c"), Line: r.Int32N(3)})
		}
		if i%3 == 0 {
			l = store.Location{Image: "[kernel]", Tier: store.Kernel, Frames: []store.Frame{{Method: pick(r, "k", "l")}}}
		}
		locations[i] = l
	}
	s := store.New()
	for range samples {
		pid, keys := r.Int32N(4), make([]int, r.IntN(depth))
		for i := range keys {
			keys[i] = r.IntN(places)
		}
		s.Add(&store.Sample{
			Time: store.Time(50 + r.IntN(200)), Process: &store.Process{Key: store.ProcessKey(pid), PID: pid, Name: "p", Outside: pid == 0},
			TID: pid + r.Int32N(2), Labels: label.Values{label.Thread: pick(r, "main", "gc\xc3"), label.Cgroup: pick(r, "/", "/a")}, Count: 1 + r.Uint64N(3), Value: r.Uint64N(1000),
			Stack: stack{keys, locations}, Truncated: r.IntN(8) == 0,
		})
	}
	return s
}

// overTheWire returns a request as a receiver gets it, and its size.
func overTheWire(t *testing.T, request *service.ExportProfilesServiceRequest) (*service.ExportProfilesServiceRequest, int) {
	t.Helper()
	encoded, err := proto.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	request = new(service.ExportProfilesServiceRequest)
	if err := proto.Unmarshal(encoded, request); err != nil {
		t.Fatal(err)
	}
	return request, len(encoded)
}

// reader follows a dictionary's references, and notes which entries they reach.
type reader struct {
	*profiles.ProfilesDictionary
	used map[any]bool // messages, and positions of strings
}

func use[T any](r reader, table []*T, i int32) *T {
	r.used[table[i]] = true
	return table[i]
}

func (r reader) text(i int32) string {
	r.used[i] = true
	return r.StringTable[i]
}

func show(v *common.AnyValue) string {
	if _, ok := v.Value.(*common.AnyValue_IntValue); ok {
		return fmt.Sprint(v.GetIntValue())
	}
	return v.GetStringValue()
}

func (r reader) attributes(indices []int32) map[string]string {
	all := map[string]string{}
	for _, i := range indices {
		a := use(r, r.AttributeTable, i)
		all[r.text(a.KeyStrindex)] = show(a.Value)
	}
	return all
}

func resourceOf(p *profiles.ResourceProfiles) map[string]string {
	all := map[string]string{}
	for _, a := range p.Resource.Attributes {
		all[a.Key] = show(a.Value)
	}
	return all
}

// frames spells a stack, outermost first.
func (r reader) frames(stack int32) (frames []string) {
	for _, i := range use(r, r.StackTable, stack).LocationIndices {
		l := use(r, r.LocationTable, i)
		m := use(r, r.MappingTable, l.MappingIndex)
		r.attributes(l.AttributeIndices)
		for _, line := range l.Lines {
			f := use(r, r.FunctionTable, line.FunctionIndex)
			frames = append(frames, fmt.Sprintln(
				r.text(f.NameStrindex), r.text(f.FilenameStrindex), line.Line, l.Address, r.text(m.FilenameStrindex), r.attributes(m.AttributeIndices)[keyBuildID]))
		}
	}
	slices.Reverse(frames)
	return frames
}

func checkTable[T proto.Message](t *testing.T, r reader, table []T) {
	t.Helper()
	seen := map[string]bool{}
	for i, entry := range table {
		encoded, err := proto.Marshal(entry)
		if err != nil || seen[string(encoded)] || (i == 0) != (len(encoded) == 0) || i > 0 && !r.used[entry] {
			t.Fatalf("entry %d, %T{%v}, is repeated, unused or wrongly zero (%v)", i, entry, entry, err)
		}
		seen[string(encoded)] = true
	}
}

func (r reader) checkRules(t *testing.T) {
	t.Helper()
	checkTable(t, r, r.AttributeTable)
	checkTable(t, r, r.MappingTable)
	checkTable(t, r, r.FunctionTable)
	checkTable(t, r, r.LocationTable)
	checkTable(t, r, r.StackTable)
	for i, text := range r.StringTable {
		if slices.Index(r.StringTable, text) != i || (i == 0) != (text == "") || i > 0 && !r.used[int32(i)] {
			t.Fatalf("string %d, %q, is repeated, unused or wrongly empty", i, text)
		}
	}
	if len(r.LinkTable) != 1 || len(r.LinkTable[0].TraceId) != 16 || len(r.LinkTable[0].SpanId) != 8 {
		t.Fatalf("the links are %v", r.LinkTable)
	}
}

func total(p *profiles.Profile) (sum int64) {
	for _, sample := range p.Samples {
		sum += sample.Values[0]
	}
	return sum
}

// tracesOf is what the file pprof would hold.
func tracesOf(b *Batch) map[string]int64 {
	want := map[string]int64{}
	for trace := range view.Of(&b.Snapshot).Traces() {
		var frames []string
		for _, f := range trace.Frames {
			if f.Image == view.TruncatedName {
				f.Image = ""
			}
			frames = append(frames, fmt.Sprintln(f.Method, f.File, f.Line, f.Address, f.Image, f.BuildID))
		}
		ids := strings.ReplaceAll(fmt.Sprintf("<%d><%d>", trace.PID, trace.TID), "<0>", "<>")
		key := validText(fmt.Sprintln(ids, trace.Process, trace.Thread, "0::"+trace.Cgroup, frames))
		want["samples count "+key] += int64(trace.Samples)
		want["cpu nanoseconds "+key] += int64(trace.Value)
	}
	return want
}

func TestRequestsHoldWhatTheViewShows(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		b := batchOf(randomStore(random, 20, 500, 5), seed%2 == 0)
		e := Encoder{RequestBytes: []int{1 << 20, 8 << 10, 1}[seed%3]}
		got, ids, requests, promised := map[string]int64{}, map[string]bool{}, 0, uint64(0)
		for request, samples := range e.Requests(b) {
			request, size := overTheWire(t, request)
			if requests++; size > e.RequestBytes*3/2+1500 {
				t.Errorf("seed %d: a request has %d bytes, for a limit of %d", seed, size, e.RequestBytes)
			}
			r, held := reader{request.Dictionary, map[any]bool{}}, int64(0)
			for _, resource := range request.ResourceProfiles {
				from, both := resourceOf(resource), resource.ScopeProfiles[0].Profiles
				held += total(both[1])
				for _, p := range both {
					if id := string(p.ProfileId); len(id) != 16 || ids[id] || r.attributes(p.AttributeIndices)[keyCounter] != "default" {
						t.Fatalf("seed %d: a profile has the id %x and the attributes %v", seed, id, r.attributes(p.AttributeIndices))
					}
					ids[string(p.ProfileId)] = true
					identities := map[string]bool{}
					for _, s := range p.Samples {
						identity, thread := fmt.Sprint(s.StackIndex, s.AttributeIndices), r.attributes(s.AttributeIndices)
						if identities[identity] {
							t.Fatalf("seed %d: two samples are %s", seed, identity)
						}
						identities[identity] = true
						got[fmt.Sprintln(r.text(p.SampleType.TypeStrindex), r.text(p.SampleType.UnitStrindex),
							"<"+from[keyPID]+"><"+thread[keyThreadID]+">", from[keyTitle], thread["thread.name"], from["process.linux.cgroup"], r.frames(s.StackIndex))] += s.Values[0]
					}
				}
			}
			r.checkRules(t)
			if promised += samples; held != int64(samples) {
				t.Errorf("seed %d: a request of %d samples holds %d", seed, samples, held)
			}
		}
		if diff := cmp.Diff(tracesOf(b), got); diff != "" || promised != b.History.Samples() || (requests == 1) != (seed%3 == 0) {
			t.Fatalf("seed %d: %d of %d samples in %d requests\n%s", seed, promised, b.History.Samples(), requests, diff)
		}
	}
}

func TestResourceAndFrames(t *testing.T) {
	id := strings.Repeat("0a", 32)
	s := store.New()
	s.Add(&store.Sample{
		Time: 40, Count: 2, Value: 20, TID: 8, Labels: label.Values{
			label.Cgroup: "/system.slice/docker-" + id + ".scope", label.ContainerID: id, label.Container: "app", label.Pod: "shop/cart", label.Service: "a.scope",
		},
		Process: &store.Process{Key: 5, PID: 7, NSPID: 1, Name: "shop", Program: "/opt/java", Cmdline: "java -Dpassword=x"},
		Stack: stack{[]int{0, 1, 2}, []store.Location{
			{Image: "[kernel]", Tier: store.Kernel}, {Image: "[jit]", Tier: store.Optimized}, {Image: "/opt/java", Tier: store.Native},
		}},
	})
	b := batchOf(s, true)
	b.Runtimes, b.Event = map[store.ProcessKey]string{5: "hotspot 21.0.4"}, event.Event{Kind: event.Wait, Unit: "nanoseconds"}
	e := Encoder{Host: "kernel's", Labels: map[string]string{"host.name": "web-1", "region": "eu", "host.arch": ""}, RequestBytes: 1 << 20}
	var request *service.ExportProfilesServiceRequest
	for request = range e.Requests(b) {
	}
	r, resource := reader{request.Dictionary, map[any]bool{}}, request.ResourceProfiles[0]
	if diff := cmp.Diff(map[string]string{
		"host.name": "web-1", "region": "eu", "os.type": "linux", "process.pid": "7", "process.vpid": "1", "process.title": "shop",
		"process.executable.name": "java", "process.executable.path": "/opt/java", "container.id": id,
		"process.linux.cgroup": "0::/system.slice/docker-" + id + ".scope", "systemd.unit.name": "a.scope",
		"container.name": "app", "k8s.container.name": "app", "k8s.namespace.name": "shop", "k8s.pod.name": "cart",
	}, resourceOf(resource)); diff != "" {
		t.Error(diff)
	}
	p := resource.ScopeProfiles[0].Profiles[0]
	got := fmt.Sprint(r.text(p.SampleType.TypeStrindex), " ", p.Period, p.TimeUnixNano-wallOffset, p.DurationNano)
	for _, i := range r.StackTable[p.Samples[0].StackIndex].LocationIndices {
		kinds := r.attributes(r.LocationTable[i].AttributeIndices)
		got += " " + kinds[keyFrameType] + "/" + kinds[keyTier]
	}
	// The sample is older than the interval, which is widened to hold it.
	if want := "off_cpu 10 40 160 kernel/kernel jvm/optimized native/native"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// BenchmarkNewStacks is the worst case: deep stacks, none seen twice.
func BenchmarkNewStacks(b *testing.B) {
	const samples = 10_000
	batch, e := batchOf(randomStore(rand.New(rand.NewPCG(1, 1)), 10_000, samples, 80), true), Encoder{RequestBytes: 2 << 20}
	for b.Loop() {
		for request := range e.Requests(batch) {
			if _, err := proto.Marshal(request); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N)/samples, "µs/sample")
}
