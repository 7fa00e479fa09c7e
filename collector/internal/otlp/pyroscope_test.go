package otlp

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/internal/store"
)

func TestPyroscopeGetsOneTypeForEachCounter(t *testing.T) {
	s := store.New()
	s.Add(&store.Sample{Time: 150, Count: 2, Value: 20, Process: &store.Process{PID: 7, Name: "shop", Program: "/" + strings.Repeat("é", 2000) + "/java"}})
	clock := event.Event{Name: "cpu-clock", Kind: event.Clock, Unit: "nanoseconds"}
	for _, c := range []struct {
		counter string
		event   event.Event
		want    string
	}{
		{"default", clock, "samples:count:cpu:nanoseconds 2×10"},
		{"fast-1", clock, "cpu:nanoseconds:fast_1:nanoseconds 20×10"},
		{"w", event.Event{Name: "wait", Kind: event.Wait, Unit: "nanoseconds"}, "off_cpu:nanoseconds:w:nanoseconds 20×10"},
		{"default", event.Event{Name: "page-faults", Kind: event.Software}, "page_faults:count:default:count 20×10"},
		{"s", event.Event{Name: "sched:sched_switch", Kind: event.Tracepoint}, "sched_sched_switch:count:s:count 20×10"},
	} {
		b, got := batchOf(s, true), ""
		b.Counter, b.Event = c.counter, c.event
		for request := range (&Encoder{Dialect: Pyroscope, RequestBytes: 1 << 20}).Requests(b) {
			text, resource := request.Dictionary.StringTable, request.ResourceProfiles[0]
			for _, p := range resource.ScopeProfiles[0].Profiles {
				got += fmt.Sprintf("%s:%s:%s:%s %d×%d", text[p.SampleType.TypeStrindex], text[p.SampleType.UnitStrindex],
					text[p.PeriodType.TypeStrindex], text[p.PeriodType.UnitStrindex], total(p), p.Period)
			}
			labels, counter := resourceOf(resource), resource.ScopeProfiles[0].Scope.Attributes[0]
			path := labels[keyExecutablePath]
			if labels[keyServiceName] != "java" || len(path) != 2047 || !utf8.ValidString(path) || counter.Key != keyCounter || show(counter.Value) != c.counter {
				t.Errorf("%s: the labels are %v and %v", c.counter, labels, counter)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.counter, got, c.want)
		}
	}
}

func TestPyroscopeKeepsEveryProfileOfALargeBatch(t *testing.T) {
	b := batchOf(randomStore(rand.New(rand.NewPCG(1, 1)), 20, 3*pyroscopeSamples, 6), true)
	starts, requests, sum := map[uint64]bool{}, 0, int64(0)
	for request := range (&Encoder{Dialect: Pyroscope, RequestBytes: 1 << 30}).Requests(b) {
		requests++
		for _, resource := range request.ResourceProfiles {
			p := resource.ScopeProfiles[0].Profiles[0]
			if starts[p.TimeUnixNano] || len(p.Samples) > pyroscopeSamples {
				t.Fatalf("a profile of %d samples at %d is too large, or not the first at that time", len(p.Samples), p.TimeUnixNano)
			}
			starts[p.TimeUnixNano], sum = true, sum+total(p)
		}
	}
	if requests < 2 || sum != int64(b.History.Samples()) {
		t.Errorf("%d of %d samples in %d requests", sum, b.History.Samples(), requests)
	}
}

func TestServiceNames(t *testing.T) {
	for want, attributes := range map[string]map[string]string{
		"shop/web": {"k8s.namespace.name": "shop", "k8s.container.name": "web", "container.name": "web"},
		"web":      {"container.name": "web", "systemd.unit.name": "quadlet.service"},
		"nginx":    {"systemd.unit.name": "nginx.service", keyExecutableName: "sh"},
		"vim":      {"systemd.unit.name": "session-3.scope", keyExecutableName: "vim"},
		"firefox":  {"systemd.unit.name": "user@1000.service", keyExecutableName: "firefox"},
	} {
		if got := serviceName(attributes); got != want {
			t.Errorf("%v gives %q, want %q", attributes, got, want)
		}
	}
}
