package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/testdata/fakeview"
)

const mebibyte = 1 << 20

func memoryProfile(event string, end time.Duration, samples ...fakeview.Sample) collector.Profile {
	r := fakeview.Recording{Samples: samples, Period: mebibyte, End: end}
	return collector.Profile{Name: "leak", Event: event, Unit: "bytes", Period: mebibyte, View: r.View()}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), part) {
			t.Errorf("%q is not in:\n%s", part, got)
		}
	}
}

func TestMemoryIsReportedInBytes(t *testing.T) {
	for event, total := range map[string]string{"alloc": "about 4MiB allocated", "heap": "about 4MiB held"} {
		source := Source{Profile: memoryProfile(event, time.Minute, sampleOf(0, "a", "grow", 3), sampleOf(0, "a", "keep", 1))}
		wantText(t, read(t, source, "methods"), total)
		wantText(t, read(t, source, "stacks"), "main;grow 3145728 main;keep 1048576")
		source.Profile = memoryProfile(event, time.Minute)
		wantText(t, read(t, source, "methods"), "period=4K")
	}
}

func TestASteadyLeakShowsAgainstAnEarlierSession(t *testing.T) {
	early := []fakeview.Sample{sampleOf(0, "a", "leak", 100), sampleOf(0, "a", "cache", 50)}
	source := Source{
		Profile: memoryProfile("heap", 2*time.Minute, append(early, sampleOf(time.Minute, "a", "leak", 100))...), Now: afterEpoch(2 * time.Minute),
		Base: func(string, string) (collector.Profile, error) {
			return memoryProfile("heap", time.Minute, early...), nil
		},
	}
	wantText(t, read(t, source, "against/session/early/methods"), "bytes held",
		"104857600 209715200 104857600 104857600 5.83 a leak", "0 52428800 52428800 0 0.00 a cache")
	wantText(t, read(t, source, "against/session/early/head/1/methods.json"), `"rate": 262144000, "rate_unit": "bytes held"`)
}

func TestAStepOfThePastHasTheMeanOfItsReadings(t *testing.T) {
	var readings []fakeview.Sample
	for second := range time.Duration(20) {
		readings = append(readings, sampleOf(second*time.Second, "a", "leak", uint64(3+4*(second/10))))
	}
	past := memoryProfile("heap", 20*time.Second, readings...)
	past.Past = true
	source := Source{Now: afterEpoch(20 * time.Second), Within: func(collector.Window, collector.Need) (collector.Profile, error) { return past, nil }}
	var table struct {
		Rows []struct{ Samples, Rate, Value uint64 }
	}
	if err := json.Unmarshal([]byte(read(t, source, "step/10s/activity.json")), &table); err != nil || len(table.Rows) != 2 {
		t.Fatal(table, err)
	}
	for i, held := range []uint64{3, 7} {
		if r := table.Rows[i]; r.Samples != held || r.Rate != held*mebibyte || r.Value != held*mebibyte {
			t.Errorf("step %d has %+v, want %d MiB", i, r, held)
		}
	}
}

func TestPageFaultsDoNotPassForALeak(t *testing.T) {
	source := Source{Profile: memoryProfile("page-faults", time.Minute, sampleOf(0, "a", "touch", 1))}
	source.Profile.Unit = "events"
	wantText(t, read(t, source, "methods"), "not who holds memory")
}
