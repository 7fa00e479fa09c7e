package option

import (
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/refusal"
)

func TestOptionsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"":                       "hz=99",
		"HZ=999 Paused":          "hz=999",
		"hz = 999":               "hz=999",
		"hz= 999 kernel =OFF":    "hz=999 kernel=off",
		"--hz=1_000":             "hz=1000",
		"pid=30 4 4 count-only":  "count-only pid=4,30",
		"pid=1, 2 ,3":            "hz=99 pid=1,2,3",
		"cpu=0,2-3":              "hz=99 cpu=0,2,3",
		"image=b, /usr//bin/a":   "hz=99 image=/usr/bin/a,b",
		"stack_bytes=8KiB":       "hz=99 stack-bytes=8K",
		"BPF=Auto":               "hz=99 bpf=auto",
		"bpf=false":              "hz=99 bpf=off",
		"stack-bytes=65528":      "hz=99 stack-bytes=65528",
		"for=90S stacks=FP":      "hz=99 stacks=fp for=1m30s",
		"for=60m":                "hz=99 for=1h",
		"for=10m":                "hz=99 for=10m",
		"period=1000000 depth=":  "period=1000000",
		"cgroup=/a/b/ user=true": "hz=99 cgroup=/a/b user=on",
	} {
		got, err := New(event.Clock, strings.Fields(typed))
		if words := strings.Join(got.Words(), " "); err != nil || words != want {
			t.Errorf("%q gives %q, %v; want %q", typed, words, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		typed string
		cause refusal.Cause
		says  string
	}{
		{"zh=5", refusal.Invalid, "did you mean hz?"},
		{"hz", refusal.Invalid, "as in hz=N"},
		{"hz=fast", refusal.Invalid, "not a whole number"},
		{"hz=0", refusal.OutOfRange, "use 1 to 100000"},
		{"hz=99999999999999999999", refusal.OutOfRange, "use 1 to"},
		{"hz=5 period=100000", refusal.Invalid, "exclude each other"},
		{"hz=5 hz=6", refusal.Invalid, "twice"},
		{"period=5", refusal.Invalid, "nanoseconds"},
		{"pid=", refusal.Invalid, "whole machine"},
		{"pid=nginx", refusal.Invalid, "image=nginx"},
		{"pid=-1", refusal.OutOfRange, "out of range"},
		{"for=10", refusal.Invalid, "give a unit"},
		{"stack-bytes=2M", refusal.OutOfRange, "1M"},
		{"bpf=maybe", refusal.Invalid, "auto, on, off"},
		{"image=./a.out", refusal.Invalid, "absolute"},
		{"kernel=off user=off", refusal.Invalid, "nothing to count"},
		{"filter=x", refusal.Invalid, "tracepoints"},
	} {
		_, err := New(event.Clock, strings.Fields(c.typed))
		if err == nil || refusal.CauseOf(err) != c.cause || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q gives %v (cause %d); want cause %d, saying %q", c.typed, err, refusal.CauseOf(err), c.cause, c.says)
		}
	}
}

func TestSetReplacesTheRateAndRestoresDefaults(t *testing.T) {
	o, _ := New(event.Software, []string{"pid=7"})
	for _, step := range [][2]string{
		{"depth=5", "hz=999 pid=7 depth=5"},
		{"period=10", "period=10 pid=7 depth=5"},
		{"count-only", "count-only pid=7 depth=5"},
		{"count-only= depth= pid=", "hz=999"},
	} {
		var err error
		o, err = o.With(event.Software, strings.Fields(step[0]))
		if got := strings.Join(o.Words(), " "); err != nil || got != step[1] {
			t.Fatalf("set %s gives %q, %v; want %q", step[0], got, err, step[1])
		}
	}
}

func TestSettings(t *testing.T) {
	s, err := Settings{}.With([]string{"JIT=off", "memory=0.5g", "history=30m"})
	if err != nil || s.JIT != Off || s.Memory != 512<<20 || s.Disk != 1<<30 {
		t.Fatalf("got %+v, %v", s, err)
	}
	if s, _ = s.With([]string{"memory="}); s.Memory != 256<<20 || s.JIT != Off {
		t.Errorf("after memory=: %+v", s)
	}
	for text, want := range map[string]time.Duration{"1d": 24 * time.Hour, "1D12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "1w": 168 * time.Hour} {
		if s, err := s.With([]string{"history=" + text}); err != nil || s.History != want {
			t.Errorf("history=%s gives %v, %v", text, s.History, err)
		}
	}
}

// What a counter prints must define the same counter, or ctl could not be read back.
func FuzzOptions(f *testing.F) {
	f.Add("hz=5\npid=3\n4\nimage=a b,/c\nfor=1.5s\nfilter=a == 1")
	f.Add("stack-bytes=1.5k\ncpu=1-3\ncount-only")
	f.Fuzz(func(t *testing.T, typed string) {
		_, _ = Settings{}.With(strings.Split(typed, "\n"))
		first, err := New(event.Tracepoint, strings.Split(typed, "\n"))
		if err != nil {
			return
		}
		again, err := New(event.Tracepoint, first.Words())
		if err != nil || !first.Same(event.Tracepoint, again) {
			t.Errorf("%q reads back as %q, %v", first.Words(), again.Words(), err)
		}
	})
}
