package hotspot

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/testdata/need"
)

// judgeChurn ends a run of Churn, fails on any name that its log contradicts, and counts the samples in a job.
func judgeChurn(s *subject, traces []trace) (right, unknown int) {
	s.t.Helper()
	type job struct {
		name       string
		start, end code.Time
	}
	s.stdin.Close()
	var jobs []job
	for line := range strings.Lines(<-s.output) {
		var j job
		if _, err := fmt.Sscan(line, &j.name, &j.start, &j.end); err == nil {
			jobs = append(jobs, j)
		}
	}
	for _, tr := range traces {
		truth := "no job"
		if i := sort.Search(len(jobs), func(i int) bool { return jobs[i].end >= tr.time }); i < len(jobs) && jobs[i].start <= tr.time {
			truth = jobs[i].name
		}
		methods := tr.methods()
		for _, method := range methods {
			if strings.HasPrefix(method, "Job") && !strings.HasPrefix(method, truth+".") {
				s.t.Errorf("while %s ran: %s", truth, tr)
			}
		}
		if methods[0] == code.Unknown {
			if unknown++; tr.names[0].Hint == "" {
				s.t.Error("an unknown frame has no hint")
			}
		} else if strings.HasPrefix(methods[0], truth) {
			right++
		}
	}
	s.t.Logf("%d jobs: %d right, %d unknown; %+v", len(jobs), right, unknown, s.source.Status())
	return right, unknown
}

// launchChurn makes the JVM take its code cache for nearly full, so that it sweeps or collects all the time.
func launchChurn(t *testing.T, java string, flags ...string) *subject {
	return launch(t, java, append(flags, "-XX:+IgnoreUnrecognizedVMOptions", // JDK 8 lacks the next
		"-XX:StartAggressiveSweepingAt=90", "-XX:ReservedCodeCacheSize=4m", "Churn")...)
}

// The later a batch, the more of what it ran in has been replaced. The share of right names depends on how promptly this
// test is scheduled, so it is checked on the whole program.
func TestNoWrongNameUnderReuse(t *testing.T) {
	eachCollector(t, func(t *testing.T, java, collector string) {
		s := launchChurn(t, java, collector)
		traces := slices.Concat(s.collect(1200, batch), s.collect(1000, 250*time.Millisecond))
		if right, unknown := judgeChurn(s, traces); right == 0 || unknown == 0 {
			t.Errorf("%d right and %d unknown, but there should be both", right, unknown)
		}
		unloaded := slices.ContainsFunc(s.source.Loads(), func(l code.Load) bool {
			return l.Action == code.Unloaded && strings.HasPrefix(l.Method, "Job")
		})
		if status := s.source.Status(); !unloaded || status.Reused == 0 {
			t.Errorf("no job's code was seen to go and be replaced: %+v", status)
		}
	})
}

func TestNoWrongNameAfterExit(t *testing.T) {
	s := launchChurn(t, need.JDK(t, "21", "java"), "-XX:+UseG1GC")
	traces := s.collect(500, batch)
	var unread []code.Cursor
	for len(unread) < 1000 {
		time.Sleep(batch)
		unread = append(unread, s.drain()...)
	}
	s.stdin.Close()
	log := <-s.output
	s.output <- log
	s.kill()
	s.source.Refresh(s.maps, true)
	late := s.walk(unread)
	if _, unknown := judgeChurn(s, append(traces, late...)); unknown < len(late)/2 {
		t.Errorf("%d of %d late samples are unknown", unknown, len(late))
	}
	s.source.Close()
	status := s.source.Status()
	if len(s.source.Code()) == 0 || !strings.Contains(strings.Join(status.Problems, "\n"), "exited") {
		t.Errorf("after Close: %d regions, %+v", len(s.source.Code()), status)
	}
}
