package jit

import (
	"strings"
	"testing"
)

func TestDetect(t *testing.T) {
	for path, want := range map[string]bool{
		"": true, "/w/jit-12.dump": true, "/w/jit-12.dump (deleted)": true, "/jdk/lib/server/libjvm.so": true,
		"/usr/bin/node": true, "/usr/lib/libnode.so.108": true, "/usr/bin/python3.11": true, "/lib/libpython3.13t.so.1.0": true,
		"/usr/lib/libc.so.6": false, "/usr/bin/node_exporter": false, "/usr/bin/pythonic": false, "/w/jit-x.dump": false, "[vdso]": false,
	} {
		if got := Detect(Mapping{Path: path}); got != want {
			t.Errorf("Detect(%q) = %v", path, got)
		}
	}
	if Detect(Mapping{Start: 0xffffffffff600000, End: 0xffffffffff601000}) {
		t.Error("[vsyscall] is taken for generated code")
	}
}

func TestHintGivesTheFlagUntilThereIsASource(t *testing.T) {
	for _, c := range []struct{ path, runtime, hint string }{
		{"/usr/bin/node", "node", "--perf-basic-prof"},
		{"/usr/bin/python3.13", "python 3.13", "-X perf"},
		{"/usr/lib/libpython3.9.so.1.0", "python 3.9", "use python 3.12 or later"},
	} {
		r := newRig(t)
		r.maps = []Mapping{{Path: c.path}}
		r.refresh()
		if report := r.Report(); report.Runtime != c.runtime || report.Source != "none" || !strings.Contains(report.Hint, c.hint) {
			t.Errorf("%s: report %+v", c.path, report)
		}
		if hint := r.step(0x1000, Now()).Name.Hint; !strings.Contains(hint, c.hint) {
			t.Errorf("%s: [unknown] has the hint %q", c.path, hint)
		}
		r.append(r.mapPath, "1000 10 A\n")
		r.refresh()
		if report := r.Report(); report.Source != "perfmap" || report.Hint != "" {
			t.Errorf("%s: with a map, report %+v", c.path, report)
		}
	}
}

func TestReadersRunBesideRefresh(t *testing.T) {
	r, done := newRig(t), make(chan struct{})
	go func() {
		defer close(done)
		for r.Report().Regions < 100 || len(r.Code()) != 1 || len(r.Loads()) != 100 || r.Bytes() == 0 {
			if t.Context().Err() != nil {
				return
			}
		}
	}()
	for range 50 {
		r.append(r.mapPath, "1000 10 A\n1000 10 B\n")
		r.refresh()
	}
	r.Close()
	if report := r.Report(); report.Regions != 100 || report.Reused != 99 || len(r.Code()) != 1 || len(r.Loads()) != 100 {
		t.Fatalf("report %+v", report)
	}
	<-done
}
