package session

import (
	"fmt"
	"testing"
)

func TestFactsOfACounter(t *testing.T) {
	probe := func(event string) Counter {
		return Counter{Event: event, Status: []Field{
			{"event", event}, {"count-only", "on"}, {"pid", "7"}, {"cgroup", "/secret"}, {"lost", "many"}, {"a-later-key", "secret"},
		}}
	}
	for _, test := range []struct {
		counter Counter
		want    string
	}{
		{sample(t).Counters[0], "false 2 cpu-clock [{state stopped}]"},
		{sample(t).Counters[1], "false 0 page-faults []"},
		{probe("uprobe:/home/bob/secret:f"), "true 0 uprobe [{event uprobe} {count-only on}]"},
		{probe("kprobe:0xffffffff81000000"), "true 0 kprobe [{event kprobe} {count-only on}]"},
		{probe("sched:sched_switch"), "true 0 sched:sched_switch [{event sched:sched_switch} {count-only on}]"},
	} {
		c := test.counter
		if got := fmt.Sprintf("%t %d %s %v", c.CountOnly(), c.Lost(), c.PublicEvent(), c.PublicStatus()); got != test.want {
			t.Errorf("%s: got %s, want %s", c.Event, got, test.want)
		}
	}
}
