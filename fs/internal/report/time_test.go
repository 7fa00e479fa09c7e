package report

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/content"
	"github.com/proffs/proffs/fs/testdata/fake"
)

const (
	midnight = 6400 * time.Second // after the epoch: 2023-11-15 in UTC
	day      = 24 * time.Hour
	spikeAt  = midnight + 3*time.Hour + 10*time.Minute + 20*time.Second
)

func afterEpoch(after time.Duration) time.Time { return time.Unix(fakeview.Epoch, 0).Add(after).UTC() }

func profileOf(r fakeview.Recording) collector.Profile {
	return collector.Profile{Name: "default", Event: "cpu-clock", Unit: "nanoseconds", View: r.View()}
}

func sourceOf(r fakeview.Recording) Source {
	return Source{Profile: profileOf(r), Now: afterEpoch(r.End)}
}

func sampleOf(at time.Duration, program, method string, count uint64) fakeview.Sample {
	image := "/bin/" + program
	return fakeview.Sample{
		At: at, Process: fakeview.Process{PID: int32(len(program)), Name: program}, Count: count,
		Stack: []fakeview.Frame{{Image: image, Method: "main", Tier: view.Native}, {Image: image, Method: method, Tier: view.Native}},
	}
}

func pathOf(t testing.TB, name string) (p Path) {
	t.Helper()
	for rest := strings.FieldsFunc(name, func(r rune) bool { return r == '/' }); len(rest) > 0; rest = rest[1:] {
		kinds := p.StepKinds()
		kind, element := kinds[slices.IndexFunc(kinds, func(k StepKind) bool { return k.Name == rest[0] })], ""
		if kind.Syntax != "" {
			rest, element = rest[1:], rest[1]
		}
		var err error
		if p, err = p.Append(kind, element); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func read(t testing.TB, source Source, name string) string {
	t.Helper()
	slash := strings.LastIndexByte(name, '/') + 1
	files := pathOf(t, name[:slash]).Files()
	all, err := content.All(files[slices.IndexFunc(files, func(f File) bool { return f.Name == name[slash:] })].Read(source))
	if err != nil {
		t.Fatal(err)
	}
	return string(all)
}

type timeTable struct {
	Notes []string
	Rows  []struct {
		Rate, Usual, Seconds, Z     float64
		BaseRate                    float64 `json:"base_rate"`
		Time, Program, Method, Path string
	}
}

func readTable(t testing.TB, source Source, name string) (table timeTable) {
	t.Helper()
	if err := json.Unmarshal([]byte(read(t, source, name+".json")), &table); err != nil {
		t.Fatal(err)
	}
	return table
}

// simulatedDay has a load that swings, and a gap at noon. In its spike, neither the program nor the method is the largest.
var simulatedDay = sync.OnceValue(func() fakeview.Recording {
	r := fakeview.Recording{
		Since: midnight, End: midnight + day,
		Runs: []fakeview.Span{{From: midnight, To: midnight + 11*time.Hour}, {From: midnight + 13*time.Hour, To: midnight + day}},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for _, run := range r.Runs {
		for at := run.From; at < run.To; at += time.Second {
			swing := 1 + 0.5*math.Sin(2*math.Pi*(at-midnight).Hours()/24)
			r.Samples = append(r.Samples, sampleOf(at, "postgres", "scan", fake.Poisson(random, 20*swing)), sampleOf(at, "java", "serve", fake.Poisson(random, 500*swing)))
			if at >= spikeAt && at < spikeAt+5*time.Second {
				r.Samples = append(r.Samples, sampleOf(at, "java", "compress", 600))
			}
		}
	}
	return r
})

// pastOf keeps a recording as the past does: with stacks only to a coarse step. It counts its loads.
func pastOf(whole fakeview.Recording, coarse time.Duration, loads *int) Source {
	return Source{Now: afterEpoch(whole.End), Within: func(w collector.Window, _ collector.Need) (collector.Profile, error) {
		*loads++
		r, step := fakeview.Recording{Runs: whole.Runs, Since: whole.Since, End: whole.End}, coarse
		if w.ActivityOnly {
			step = time.Second
		}
		r.Since = afterEpoch(r.Since).Truncate(step).Sub(afterEpoch(0))
		if !w.From.IsZero() {
			r.Since = max(r.Since, w.From.Truncate(step).Sub(afterEpoch(0)))
		}
		if !w.To.IsZero() {
			r.End = min(r.End, w.To.Add(step-1).Truncate(step).Sub(afterEpoch(0)))
		}
		r.Coarse = map[fakeview.Span]time.Duration{{From: r.Since, To: r.End}: step}
		for _, s := range whole.Samples {
			if s.At = afterEpoch(s.At).Truncate(step).Sub(afterEpoch(0)); s.At >= r.Since && s.At < r.End {
				if w.ActivityOnly {
					s.Stack = nil
				}
				r.Samples = append(r.Samples, s)
			}
		}
		return profileOf(r), nil
	}}
}

func TestAPlantedSpikeIsFound(t *testing.T) {
	const want = "2023-11-15T03:10:20..2023-11-15T03:10:25 5 java compress"
	check := func(source Source, name string) timeTable {
		t.Helper()
		table := readTable(t, source, name)
		if len(table.Rows) != 1 {
			t.Fatalf("%s: %+v", name, table)
		}
		r := table.Rows[0]
		if got := fmt.Sprint(r.Time, " ", r.Seconds, " ", r.Program, " ", r.Method); got != want || math.Abs(r.Usual-7.1) > 0.3 || math.Abs(r.Rate-13.1) > 0.5 {
			t.Errorf("%s: %+v, want %s", name, r, want)
		}
		return table
	}
	live := sourceOf(simulatedDay())
	r := check(live, "spikes").Rows[0]
	for _, name := range []string{r.Path, "time/" + r.Time} {
		if got := read(t, live, name+"/method/compress/samples"); got != "3000\n" {
			t.Errorf("%s has %q of the spike's samples", name, got)
		}
	}
	if table := readTable(t, live, "time/04:00../spikes"); len(table.Rows) > 0 {
		t.Errorf("the rest of the day has %+v", table)
	}
	for coarse, want := range map[time.Duration]string{time.Minute: "2 loads, only to 1m", 5 * time.Minute: "3 loads, only to 5m"} {
		var loads int
		table := check(pastOf(simulatedDay(), coarse, &loads), "time/02:00..04:00/spikes")
		if count, note, _ := strings.Cut(want, " loads, "); fmt.Sprint(loads) != count || !strings.Contains(fmt.Sprint(table.Notes), note) {
			t.Errorf("the past was loaded %d times, with the notes %q; want %s", loads, table.Notes, want)
		}
	}
}

func TestTheProgramOfASpikeIsWhatGrew(t *testing.T) {
	r := fakeview.Recording{End: time.Minute}
	for at := time.Duration(0); at < r.End; at += time.Second {
		r.Samples = append(r.Samples, sampleOf(at, "java", "serve", 400), sampleOf(at, "gzip", "wait", 1))
		if at == 30*time.Second {
			r.Samples = append(r.Samples, sampleOf(at, "gzip", "deflate", 390))
		}
	}
	if table := readTable(t, sourceOf(r), "spikes"); len(table.Rows) != 1 || table.Rows[0].Program != "gzip" || table.Rows[0].Method != "deflate" {
		t.Errorf("got %+v", table)
	}
}

func BenchmarkSpikesOfADay(b *testing.B) {
	source := sourceOf(simulatedDay())
	for b.Loop() {
		read(b, source, "spikes")
	}
}

// twoCPUs is a steady load from 00:00:30 to 00:02 and from 00:05 to 00:06.
func twoCPUs() fakeview.Recording {
	r := fakeview.Recording{Since: midnight + 30*time.Second, End: midnight + 6*time.Minute}
	r.Runs = []fakeview.Span{{From: r.Since, To: midnight + 2*time.Minute}, {From: midnight + 5*time.Minute, To: r.End}}
	for _, run := range r.Runs {
		for at := run.From; at < run.To; at += time.Second {
			r.Samples = append(r.Samples, sampleOf(at+time.Second-1, "java", "serve", 200))
		}
	}
	return r
}

func TestRatesStayTrue(t *testing.T) {
	folded := twoCPUs()
	folded.FoldBefore = midnight + 70*time.Second
	var loads int
	for name, c := range map[string]struct {
		source      Source
		times, note string
	}{
		"step/1m/activity":                {sourceOf(twoCPUs()), "00:00 00:01 00:05", "did not run in 2023-11-15T00:02:00..2023-11-15T00:05:00"},
		"step/60s/activity":               {sourceOf(folded), "[other] 00:01 00:05", "folded"},
		"cpu/0/step/1m/activity":          {sourceOf(folded), "00:01 00:05", "left out"},
		"under/main/step/1s/activity":     {pastOf(twoCPUs(), time.Minute, &loads), "00:00 00:01 00:05", "the step is 1m, not 1s"},
		"under/main/activity":             {pastOf(twoCPUs(), time.Minute, &loads), "00:00 00:01 00:05", ""},
		"last/4m/against/time/0../tiers":  {sourceOf(folded), "", "the view has 1m in"},
		"against/cpu/0/tiers":             {sourceOf(folded), "", "the base has 1m50s in"},
		"time/00:05/against/ago/5m/tiers": {pastOf(twoCPUs(), time.Minute, &loads), "", "the base has 30s in"},
	} {
		table := readTable(t, c.source, name)
		var times []string
		for _, r := range table.Rows {
			times = append(times, strings.TrimSuffix(strings.TrimPrefix(r.Time, "2023-11-15T"), ":00"))
			if r.Rate != 2 || r.Time == "" && (r.BaseRate != 2 || r.Z != 0) {
				t.Errorf("%s has %+v, want rates of 2", name, r)
			}
		}
		if len(times) == 0 || strings.Join(times, " ") != c.times || !strings.Contains(fmt.Sprint(table.Notes), c.note) {
			t.Errorf("%s has the times %q and the notes %q, want %q and %q", name, times, table.Notes, c.times, c.note)
		}
	}
}

func TestStepsAreRoundInTheZone(t *testing.T) {
	source := sourceOf(fakeview.Recording{End: 20 * day})
	source.Now = source.Now.In(time.FixedZone("", 5*3600+1800))
	if rows := readTable(t, source, "activity").Rows; len(rows) != 41 || rows[1].Time != "2023-11-15T12:00:00" {
		t.Errorf("got %+v", rows)
	}
	if table := readTable(t, source, "step/1s/spikes"); !strings.Contains(fmt.Sprint(table.Notes), "the step is 2s, not 1s") {
		t.Errorf("steps have no limit: %q", table.Notes)
	}
}

func TestAPathMeansWhatItDoesAtEachRead(t *testing.T) {
	source, at := sourceOf(twoCPUs()), pathOf(t, "time/00:05")
	source.Live = true
	for _, c := range []struct {
		later time.Duration
		want  uint64
	}{{0, 12000}, {day - 2*time.Minute, 12000}, {2 * time.Minute, 0}} {
		source.Now = source.Now.Add(c.later)
		if profile, err := Select(source, at); err != nil || profile.View.Summary().Samples != c.want {
			t.Errorf("at %v: %d samples, %v; want %d", source.Now, profile.View.Summary().Samples, err, c.want)
		}
	}
	source.Live = false
	if got := read(t, source, "time/00:05/samples"); got != "12000\n" {
		t.Errorf("a session of yesterday has %q", got)
	}
	if _, err := Select(source, pathOf(t, "against/ago/1m")); err == nil {
		t.Error("a comparison was taken for a view")
	}
}

// work is 1000 methods, from hot to rare, at some multiple of a fixed load.
func work(seed uint64, times float64, hz, seconds time.Duration) fakeview.Recording {
	random, r := rand.New(rand.NewPCG(seed, 1)), fakeview.Recording{Period: time.Second / hz, End: seconds * time.Second}
	for i := range 1000 {
		if n := fake.Poisson(random, times*5*float64(hz*seconds)/math.Pow(float64(i+1), 1.6)); n > 0 {
			r.Samples = append(r.Samples, sampleOf(0, "java", fmt.Sprint("method", i), n))
		}
	}
	return r
}

func against(now, base fakeview.Recording) Source {
	source := sourceOf(now)
	source.Base = func(string, string) (collector.Profile, error) { return profileOf(base), nil }
	return source
}

func TestAgainstGoesByRate(t *testing.T) {
	for _, base := range []struct{ hz, seconds time.Duration }{{99, 600}, {99, 60}, {999, 600}, {19, 3600}} {
		before := work(1, 1, base.hz, base.seconds)
		doubled := against(work(2, 2, 99, 600), before)
		for _, r := range slices.Concat(readTable(t, doubled, "against/session/x/methods").Rows[:5], readTable(t, doubled, "against/session/x/programs").Rows) {
			if math.Abs(r.Rate/r.BaseRate-2) > 0.15 || r.Z <= 10 {
				t.Errorf("twice the work against %+v: %+v", base, r)
			}
		}
		rows, high := readTable(t, against(work(3, 1, 99, 600), before), "against/session/x/methods").Rows, 0
		for _, r := range rows {
			if math.Abs(r.Z) >= 3 {
				high++
			}
		}
		if len(rows) < 500 || high > len(rows)/100 {
			t.Errorf("the same work against %+v: %d of %d rows score", base, high, len(rows))
		}
	}
}

func TestTheFlameGraphGoesByRate(t *testing.T) {
	half := twoCPUs()
	half.Period = 5 * time.Millisecond
	if svg := read(t, against(twoCPUs(), half), "against/session/x/flame.svg"); !strings.Contains(svg, "serve\n+1.0000 CPUs: 2.0000 CPUs now, 1.0000 CPUs in the base") {
		t.Errorf("got %s", svg)
	}
}

func TestTheChart(t *testing.T) {
	type shape struct {
		Width  float64 `xml:"width,attr"`
		Height float64 `xml:"height,attr"`
		Title  string  `xml:"title"`
	}
	draw := func(source Source, name string) map[string][]shape {
		var svg struct {
			Groups []struct {
				ID     string  `xml:"id,attr"`
				Shapes []shape `xml:"rect"`
			} `xml:"g"`
		}
		content := read(t, source, name)
		if err := xml.Unmarshal([]byte(content), &svg); err != nil || strings.Contains(content, "<script") || strings.Contains(content, "NaN") {
			t.Fatalf("%s: %v\n%s", name, err, content)
		}
		groups := map[string][]shape{}
		for _, g := range svg.Groups {
			groups[g.ID] = g.Shapes
		}
		return groups
	}
	got := draw(sourceOf(twoCPUs()), "step/1m/activity.svg")
	want := []shape{{99.09, 320, "serve\n2023-11-15T00:00:00: 2 of 2"}, {198.18, 320, "serve\n2023-11-15T00:01:00: 2 of 2"}, {198.18, 320, "serve\n2023-11-15T00:05:00: 2 of 2"}}
	if !slices.Equal(got["columns"], want) || len(got["gaps"]) != 1 || got["gaps"][0].Width != 594.55 {
		t.Errorf("got %+v", got)
	}
	hostile := Source{Profile: collector.Profile{Unit: "count", View: fake.Hostile()}, Now: afterEpoch(0)}
	if columns := draw(hostile, "activity.svg")["columns"]; len(columns) != 10 || !strings.HasPrefix(columns[9].Title, "[the rest]") {
		t.Errorf("16 programs are drawn as %+v", columns)
	}
	draw(hostile, `process/"<script>/activity.svg`)
	draw(hostile, "time/5/activity.svg")
}

// A spike's stacks are loaded for a shorter time, in which PID~1 may be another process or none.
func TestASpikeOfAnEarlierHolderOfAPID(t *testing.T) {
	r := fakeview.Recording{Since: midnight, End: midnight + time.Hour}
	add := func(at time.Duration, program, method string, count uint64) {
		r.Samples = append(r.Samples, sampleOf(midnight+at, program, method, count)) // these names give one PID
	}
	add(9*time.Minute+30*time.Second, "one", "first", 1)
	add(10*time.Minute, "two", "second", 500)
	add(50*time.Minute, "six", "third", 1)
	rows := readTable(t, pastOf(r, time.Second, new(int)), "process/3~1/spikes").Rows
	if len(rows) != 1 || rows[0].Program != "two" || rows[0].Method != "second" {
		t.Errorf("got %+v", rows)
	}
}
