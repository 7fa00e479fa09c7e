package memory

import "time"

const (
	// burst is how far a process may be ahead of its allowance, so that a short spell of allocations is seen whole.
	burst = 100 * time.Millisecond
	// windowCredit is the allowance that is saved up for each window. It bounds how often probes go in and out.
	windowCredit = 40 * time.Millisecond
	// rationedShare is the part of the limit that windows aim for. Probes take a while to come out, and a share of the
	// time is a larger slowdown: a sixth of it is 20%.
	rationedShare = 0.65
	// Frees alone cost too much once they have been over the limit for the first, or left no room for a window for the second.
	maxOverLimit, maxUnwatched = 2 * time.Second, 10 * time.Second
	// A program is swamped if probes slow it to less than this part of its speed. Less than the second is not believed.
	swampedSpeed, leastSpeed = 0.2, 0.05
	// enoughFrees is how many make a measure of speed.
	enoughFrees = 1000
	maxScale    = 1 << 12
)

// usage is what a process did in a stretch of time.
type usage struct {
	wall, cpu, probes time.Duration
	frees             uint64
}

func (u usage) plus(v usage) usage {
	return usage{u.wall + v.wall, u.cpu + v.cpu, u.probes + v.probes, u.frees + v.frees}
}

func (u usage) minus(v usage) usage {
	return usage{u.wall - v.wall, u.cpu - v.cpu, u.probes - v.probes, u.frees - v.frees}
}

// busy is the time of the process's busy threads, of which it has at least one.
func (u usage) busy() time.Duration { return max(u.wall, u.cpu, 1) }

func (u usage) overhead() float64 { return ratio(u.probes, u.busy()) }

func ratio[T time.Duration | uint64](part T, whole time.Duration) float64 {
	return float64(part) / float64(max(whole, 1))
}

func times(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// governor keeps the probes of one process within a share of its time. While they would take more, allocations are
// watched in windows, whose samples are scaled up to stand for the time between.
type governor struct {
	limit float64
	// scale is that of the samples from now on, and 0 between windows.
	scale float64
	// swamped says that in the latest window the program ran too slowly to tell by how much.
	swamped bool

	credit   time.Duration
	rationed bool
	on, off  usage // of the present or latest window, and of the latest time between two
	// These two are in time at the program's speed between windows.
	unseen   time.Duration // that no samples stand for yet
	expected time.Duration // how far it gets in a window
}

func newGovernor(percent int64) governor {
	return governor{limit: float64(percent) / 100, scale: 1, credit: burst}
}

// step takes the usage since the last one. It returns false if the probes that must stay in cost too much by themselves.
func (g *governor) step(u usage) bool {
	allowed := g.limit
	if g.rationed {
		allowed *= rationedShare
	}
	g.credit = min(g.credit+times(u.wall, allowed-min(u.overhead(), 1)), burst)
	if g.scale == 0 {
		g.off = g.off.plus(u)
		overhead := g.off.overhead()
		return (g.off.wall < maxOverLimit || overhead <= g.limit) && (g.off.wall < maxUnwatched || overhead < allowed/2)
	}
	g.on = g.on.plus(u)
	progress := times(g.on.wall, g.speed())
	covered := times(progress, g.scale-1)
	switch {
	case g.credit < 0:
		if g.rationed {
			g.expected, g.unseen = (g.expected+progress)/2, g.unseen-covered
			g.swamped = g.speed() < swampedSpeed && !g.countsFrees()
		}
		g.scale, g.rationed, g.off = 0, true, usage{}
	case g.scale > 1 && covered >= g.unseen:
		g.scale, g.unseen = 1, g.unseen-covered
	case g.scale == 1 && g.credit == burst:
		g.rationed, g.on = false, usage{}
	}
	return true
}

// isDue reports whether the probes should go in for a window.
func (g *governor) isDue() bool { return g.scale == 0 && g.credit >= windowCredit }

// open begins the window, once they are in.
func (g *governor) open() {
	if g.expected == 0 {
		g.expected = times(min(g.on.wall, times(windowCredit, 1/max(g.on.overhead()-rationedShare*g.limit, 0.01))), g.speed())
	}
	g.unseen += g.off.wall
	g.scale, g.on = min(1+ratio(max(g.unseen, 0), g.expected), maxScale), usage{}
}

func (g *governor) countsFrees() bool { return g.off.frees >= enoughFrees }

// speed estimates how fast the program runs in the window, where 1 is its speed before that.
func (g *governor) speed() float64 {
	on, off := g.on, g.off
	if g.countsFrees() {
		return ratio(on.frees, on.wall) / ratio(off.frees, off.wall)
	}
	// Its own CPU time tells, but as a small difference of two estimates. At the worst, all time in probes delays it.
	room := on.cpu
	if ratio(off.cpu, off.wall) < ratio(on.cpu, on.wall)/2 { // it had time to spare
		room = on.busy()
	}
	byCPU := ratio(on.cpu-on.probes, on.wall) / ratio(max(off.cpu-off.probes, 1), off.wall)
	return max(min(byCPU, 1), 1-ratio(on.probes, room), leastSpeed)
}
