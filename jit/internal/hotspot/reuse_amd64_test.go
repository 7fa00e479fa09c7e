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

func namesAJob(traces []trace) bool {
	return slices.ContainsFunc(traces, func(tr trace) bool {
		return strings.HasPrefix(tr.methods()[0], "Job") && slices.Contains(tr.methods(), "call_stub")
	})
}

// The later a batch, the more of what it ran in has been replaced. Only the samples of that batch may lose their names.
func TestNoWrongNameUnderReuse(t *testing.T) {
	eachCollector(t, func(t *testing.T, java, collector string) {
		s := launchChurn(t, java, collector)
		prompt := s.collectQuiet(1000)
		late := s.collectUntil(250*time.Millisecond, func(traces []trace) bool {
			unloaded := slices.ContainsFunc(s.source.Loads(), func(l code.Load) bool {
				return l.Action == code.Unloaded && strings.HasPrefix(l.Method, "Job")
			})
			return len(traces) >= 1000 && unloaded && s.source.Status().Reused > 0 && s.source.(code.Hurrier).Hurried()
		})
		quiet := quietOf(prompt)
		named := slices.DeleteFunc(slices.Clone(quiet), func(tr trace) bool { return slices.Contains(tr.methods(), code.Unknown) })
		if t.Logf("%d of %d quiet samples are named in full", len(named), len(quiet)); len(named) < len(quiet)*95/100 {
			t.Error("want 95%")
		}
		if right, unknown := judgeChurn(s, slices.Concat(prompt, late)); right == 0 || unknown == 0 {
			t.Errorf("%d right and %d unknown, but there should be both", right, unknown)
		}
	})
}

func TestNoWrongNameAfterExit(t *testing.T) {
	s := launchChurn(t, need.JDK(t, "21", "java"), "-XX:+UseG1GC")
	traces := s.collect(500, batch)
	s.drain() // the last walk may have proved what these ran in
	unread := s.unread(1000)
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
