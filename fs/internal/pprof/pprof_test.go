package pprof

import (
	"bytes"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/proffs/proffs/collector/view"
)

func shop() Profile {
	main := view.TraceFrame{Method: "main", Image: "/opt/shop", BuildID: "abc123", File: "shop.cc", Line: 7, Address: 0x1100}
	inlined := main
	inlined.Method, inlined.File, inlined.Line, inlined.Inlined = "std::vector<int>::push_back", "vector.h", 90, true
	trace := func(samples uint64, pid int32, name string, frames ...view.TraceFrame) view.Trace {
		return view.Trace{Weight: view.Weight{Samples: samples, Value: samples * 1e7},
			PID: pid, Process: name, Labels: []string{name + "-worker", "/" + name}, Frames: frames}
	}
	return Profile{Event: "cpu-clock", Unit: "nanoseconds", Start: time.Unix(1e9, 0), End: time.Unix(1e9+2, 0),
		Notes: []string{"3 samples were lost"},
		Traces: numbered([]view.Trace{
			trace(50, 11, "shop", main, inlined),
			trace(20, 11, "shop", main, view.TraceFrame{Method: "vfs_read", Image: "[kernel]"}),
			trace(18, 22, "node", view.TraceFrame{Method: "(anonymous)@t.js:1", Image: "[jit]", Address: 0x7000}),
			trace(12, 22, "node", view.TraceFrame{Method: "odd\x1b\xff", Image: "[jit]", Address: 0x7000}),
		})}
}

// numbered gives traces as a view would.
func numbered(traces []view.Trace) Traces {
	return func(location func([]view.TraceFrame) uint32, task func(view.Trace) uint32) iter.Seq2[[]uint32, []view.NumberedTask] {
		return func(yield func([]uint32, []view.NumberedTask) bool) {
			for _, trace := range traces {
				var locations []uint32
				end := len(trace.Frames)
				for start, frame := range slices.Backward(trace.Frames) {
					if !frame.Inlined {
						locations, end = append(locations, location(trace.Frames[start:end])), start
					}
				}
				if !yield(locations, []view.NumberedTask{{Weight: trace.Weight, Number: task(trace)}}) {
					return
				}
			}
		}
	}
}

func encode(t *testing.T, p Profile) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, p); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestGoToolPprofReadsIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "shop.pprof")
	if err := os.WriteFile(file, encode(t, shop()), 0o644); err != nil {
		t.Fatal(err)
	}
	for flags, wants := range map[string][]string{
		"-top": {"File: shop Build ID: abc123", "3 samples were lost", "Type: cpu-clock", "Duration: 2s",
			"500ms 50.00% 50.00% 500ms 50.00% std::vector<int>::push_back (inline)", "700ms 70.00% main",
			"180ms 18.00% (anonymous)@t.js:1", `120ms 12.00% odd\033\377`},
		"-top -lines -sample_index=samples": {"50 50.00% std::vector<int>::push_back vector.h:90", "70 70.00% main shop.cc:7"},
		"-top -tagfocus=pid=22":             {"accounting for 300ms"},
		"-top -tagfocus=cgroup=/shop":       {"accounting for 700ms"},
		"-tags":                             {"process: Total", "thread: Total", "node-worker"},
	} {
		out, err := exec.Command("go", slices.Concat([]string{"tool", "pprof"}, strings.Fields(flags), []string{file})...).CombinedOutput()
		for _, want := range wants {
			if err != nil || !strings.Contains(strings.Join(strings.Fields(string(out)), " "), want) {
				t.Errorf("%s: %v; no %q in\n%s", flags, err, want, out)
			}
		}
	}
}

func TestEmptyProfileKeepsItsNotes(t *testing.T) {
	p, err := profile.ParseData(encode(t, Profile{Event: "page-faults", Unit: "events", Notes: []string{"paused"}, Traces: numbered(nil)}))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(p.Comments, []string{"paused"}) || p.SampleType[1].Unit != "count" || p.TimeNanos != 0 {
		t.Errorf("got %v", p)
	}
}
