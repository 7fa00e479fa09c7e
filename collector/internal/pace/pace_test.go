package pace

import (
	"testing"
	"time"
)

func TestSleepIsAsLongAsNamesAllow(t *testing.T) {
	deferred := func(hz time.Duration, urgencies ...Urgency) Activity {
		seen := Activity{Samples: 20}
		for _, urgency := range urgencies {
			seen.Deferred(time.Second/hz, urgency)
		}
		return seen
	}
	for name, c := range map[string]struct {
		seen       Activity
		dormant    bool
		want, next time.Duration // next is for a drain straight after, in which nothing happens
	}{
		"nothing at all":               {Activity{Samples: 1}, true, Dormant, Dormant},
		"a sleeping runtime":           {Activity{}, false, Idle, Idle},
		"native code":                  {Activity{Samples: 20, polled: true}, true, Busy, Dormant},
		"native code under BPF":        {Activity{Samples: 20}, true, Notified, Dormant},
		"Python under BPF":             {deferred(99, Walked), false, Notified, Notified},
		"a new thread":                 {Activity{Tracked: true}, true, NewCode, Dormant},
		"a new program":                {Activity{Tracked: true, NewCode: true}, true, NewCode, NewCode},
		"a stable JVM":                 {deferred(99, Stable), false, Busy, Busy},
		"a stable JVM at a high rate":  {deferred(1000, Stable), false, JIT, JIT},
		"a JVM that loses names":       {deferred(99, Stable, Losing), false, Hurried, Hurried},
		"a stable JVM and another JIT": {deferred(99, Changing, Stable), false, JIT, JIT},
	} {
		var p Pacer
		now := epoch
		if got := p.Sleep(c.seen, c.dormant, now); got != c.want {
			t.Errorf("%s: sleeps for %v, want %v", name, got, c.want)
		}
		if got := p.Sleep(Activity{}, c.dormant, now.Add(JIT)); got != min(c.next, Dormant-JIT) {
			t.Errorf("%s: then sleeps for %v, want %v", name, got, c.next)
		}
		if got := p.Sleep(Activity{}, false, now.Add(time.Second)); got != Idle {
			t.Errorf("%s: a second later sleeps for %v, want %v", name, got, Idle)
		}
	}
}

func TestHurryEndsWithNoLongSleep(t *testing.T) {
	var p Pacer
	now := time.Now()
	var losing, changing Activity
	losing.Deferred(JIT, Losing)
	changing.Deferred(JIT, Changing)
	p.Sleep(losing, false, now)
	p.Sleep(changing, false, now.Add(holdFor-Hurried))
	if got := p.Sleep(Activity{}, false, now.Add(holdFor)); got != JIT {
		t.Errorf("between two samples it sleeps for %v, want %v", got, JIT)
	}
}
