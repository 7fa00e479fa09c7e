package pace

import (
	"testing"
	"time"
)

func TestSleepIsAsLongAsNamesAllow(t *testing.T) {
	sampled := func(hz time.Duration, notifies bool) (seen Activity) {
		for range 20 {
			seen.Sampled(time.Second/hz, notifies)
		}
		return seen
	}
	deferred := func(hz time.Duration, urgencies ...Urgency) Activity {
		seen := sampled(hz, true)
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
		"native code":                  {sampled(99, false), true, Busy, Dormant},
		"native code under BPF":        {sampled(99, true), true, Notified, Dormant},
		"the same at a high rate":      {sampled(1000, true), true, Busy, Dormant},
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

func TestAShortDrainIsNoSignOfIdleness(t *testing.T) {
	var p Pacer
	now := time.Now()
	p.HasBeenIdle(now)
	for range 50 {
		p.Sleep(Activity{Samples: 2}, false, now)
	}
	if p.HasBeenIdle(now.Add(time.Second)) {
		t.Error("100 samples in a second pass for idle")
	}
	if p.Sleep(Activity{Samples: 9}, false, now); !p.HasBeenIdle(now.Add(time.Second + Dormant)) {
		t.Error("three samples a second do not pass for idle")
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

func TestAnEarlyDrainKeepsToTheBatchUnlessItFindsReasonToHurry(t *testing.T) {
	const early = 100 * time.Millisecond
	with := func(seen Activity, urgency Urgency) Activity {
		seen.Samples = 20
		seen.Deferred(10*time.Millisecond, urgency)
		return seen
	}
	walked := with(Activity{}, Walked)
	for name, c := range map[string]struct {
		before, seen Activity
		after, want  time.Duration // want is 0 if it is not postponed
	}{
		"nothing yet":          {walked, Activity{}, early, Notified - early},
		"a growing code cache": {walked, with(Activity{Minor: true}, Walked), early, Notified - early},
		"the end of the batch": {walked, walked, Notified - time.Millisecond, 0},
		"a thread's exit":      {walked, with(Activity{Tracked: true}, Walked), early, 0},
		"a less stable JVM":    {walked, with(Activity{}, Stable), early, 0},
		"another JIT":          {walked, with(Activity{}, Changing), early, 0},
		"lost names":           {walked, with(Activity{}, Losing), early, 0},
		"deep stacks":          {walked, with(Activity{DeferredBytes: 2 << 20}, Walked), early, 0},
		"only native code":     {Activity{Samples: 20}, Activity{Minor: true}, early, 0},
	} {
		var p Pacer
		p.Sleep(c.before, false, epoch)
		if got, postponed := p.Postpone(&c.seen, epoch.Add(c.after)); got != c.want || postponed != (c.want != 0) {
			t.Errorf("%s: %v, %v; want %v", name, got, postponed, c.want)
		}
	}
}

func TestAStreamOfMinorRecordsDoesNotWakeForEach(t *testing.T) {
	var p Pacer
	seen := Activity{Samples: 20}
	seen.Deferred(10*time.Millisecond, Walked)
	p.Sleep(seen, false, epoch)
	for _, c := range []struct {
		at    time.Duration
		minor bool
		want  time.Duration
	}{{100, true, 400}, {101, true, 15}, {116, true, 15}, {131, false, 369}, {200, true, 300}} {
		seen.Minor = seen.Minor || c.minor
		if got, _ := p.Postpone(&seen, epoch.Add(c.at*time.Millisecond)); got != c.want*time.Millisecond {
			t.Errorf("at %d ms it sleeps for %v, want %d ms", c.at, got, c.want)
		}
	}
}

func TestBatchesOfManyCPUsKeepToTheirBytes(t *testing.T) {
	for bytesPerSecond, want := range map[int]time.Duration{1 << 20: Notified, 20 << 20: 50 * time.Millisecond, 1 << 30: JIT} {
		var p Pacer
		now, sleep := epoch, Notified
		for i := range 10 {
			now = now.Add(sleep)
			seen := Activity{Samples: 20, DeferredBytes: int(float64(bytesPerSecond) * sleep.Seconds())}
			seen.Deferred(10*time.Millisecond, Walked)
			if sleep = p.Sleep(seen, false, now); i > 0 && sleep.Round(time.Millisecond) != want {
				t.Errorf("at %d bytes a second, sleep %d is %v, want %v", bytesPerSecond, i, sleep, want)
			}
		}
	}
}
