package perf

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

type connections struct {
	Program
	count int
}

func (c *connections) Connect(_, _, _ int) error {
	c.count++
	return nil
}

func TestAReopenedEventKeepsItsCountAndWaitsToBeEnabled(t *testing.T) {
	need.Root(t)
	clock := Source{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, CPUs: []int{0}}
	events, err := Open([]Source{clock}, Sampling{}, Target{}, Features{})
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	count := func() uint64 {
		counts, err := events.Read()
		if err != nil {
			t.Fatal(err)
		}
		return counts.Count
	}
	for range 2 {
		start := count()
		events.Enable()
		before := count()
		if missed, err := events.Reopen([]int{1}); missed || err != nil {
			t.Fatalf("for another CPU, got %v, %v", missed, err)
		}
		if missed, err := events.Reopen(clock.CPUs); !missed || err != nil {
			t.Fatalf("got %v, %v", missed, err)
		}
		if after, later := count(), count(); before <= start || after < before || later != after {
			t.Errorf("the counts are %d, %d when enabled, and %d and %d when reopened", start, before, after, later)
		}
	}
}

func TestAReopenedSinkIsConnectedAgainAndHasMissedNoRecord(t *testing.T) {
	need.Root(t)
	events, program := &Events{}, &connections{}
	defer events.Close()
	ring, err := events.addRing(0, 1<<16, 1<<16, 1)
	if err == nil {
		err = events.addSink(program, 0, ring, Features{})
	}
	if err != nil {
		t.Fatal(err)
	}
	if missed, err := events.Reopen([]int{0}); missed || err != nil || program.count != 2 {
		t.Errorf("got %v, %v, and %d connections", missed, err, program.count)
	}
}
