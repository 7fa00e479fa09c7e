package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/store"
)

const (
	second     = store.Time(1e9)
	wallOffset = 1_800_000_000_250_000_000
	roomy      = 1 << 30
)

// keyStack is a stack whose locations come from a function.
type keyStack struct {
	keys   []store.Key
	locate func(store.Key) store.Location
}

func (s *keyStack) Len() int                      { return len(s.keys) }
func (s *keyStack) Key(i int) store.Key           { return s.keys[i] }
func (s *keyStack) Location(i int) store.Location { return s.locate(s.keys[i]) }

// fact is a sample as the model keeps it.
type fact struct {
	store.Sample
	keys   []store.Key
	folded bool
}

// world does random things to a store, and keeps a plain record of them.
type world struct {
	*rand.Rand
	store     *store.Store
	now       store.Time
	facts     []fact
	locations []store.Location // by key
	living    map[int32]*store.Process
	known     []*store.Process
	births    store.ProcessKey
	outside   *store.Process
	variety   int // of method names
}

func newWorld(seed uint64, locations, variety int) *world {
	w := &world{
		Rand: rand.New(rand.NewPCG(seed, 1)), store: store.New(), now: 100 * second, variety: variety,
		living: make(map[int32]*store.Process), outside: &store.Process{Outside: true, Name: "[outside]", Private: true},
	}
	for range locations {
		w.locations = append(w.locations, w.newLocation())
	}
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) newLocation() store.Location {
	l := store.Location{
		Image: pick(w, "/bin/a", "/usr/bin/a", "/lib/b c.so", "[jit]"), BuildID: pick(w, "", "ab12"), Address: w.Uint64N(64),
		Digest: w.Uint64N(2) << 63,
		Tier:   store.Native + store.Tier(w.IntN(5)),
	}
	for range 1 + w.IntN(3)*w.IntN(2) {
		l.Frames = append(l.Frames, store.Frame{Method: fmt.Sprint("f", w.IntN(w.variety)), File: pick(w, "", "x.c", "y.c"), Line: w.Int32N(3)})
	}
	switch w.IntN(10) {
	case 0, 1:
		l.Image, l.Tier = pick(w, "[kernel]", "/lib/modules/xfs.ko"), store.Kernel
		l.Frames, l.Hint = []store.Frame{{Method: fmt.Sprint("k", w.IntN(4))}}, pick(w, "", "about the kernel")
	case 2:
		l.Frames, l.Hint = []store.Frame{{Method: pick(w, "[unknown]", "[ambiguous]")}}, "about "+l.Image
	}
	if l.Tier != store.Kernel && w.IntN(4) > 0 {
		l.Function = &store.FunctionInfo{Offset: 16 * w.Uint64N(4)}
		l.Function.Signature = signatureOf(l.Frames[len(l.Frames)-1].Method, l.Function.Offset)
		for range len(l.Frames) * w.IntN(2) {
			l.Function.Declarations = append(l.Function.Declarations, store.Declaration{Symbol: pick(w, "", "f[int]"), StartLine: w.Int32N(2)})
		}
	}
	return l
}

// signatureOf gives signatures that start with the name, and others.
func signatureOf(method string, offset uint64) string {
	return [...]string{method, method, method + "(int)", "a(int)|b(int)"}[offset/16]
}

func (w *world) spawn(pid int32) {
	if old := w.living[pid]; old != nil {
		old.End = w.now
		w.store.Update(old)
	}
	w.births++
	p := &store.Process{
		Key: w.births, PID: pid, Parent: 1, Name: pick(w, "sh", "cc", "db"), Program: "/bin/a", Cmdline: fmt.Sprint("run ", w.births),
		UID: w.Uint32N(3), Private: w.IntN(6) == 0, Start: w.now, Hint: pick(w, "", "", fmt.Sprint("about process ", pid)),
	}
	w.living[pid] = p
	w.store.Succeed(p)
	if slices.ContainsFunc(w.known, func(k *store.Process) bool { return k.PID == pid }) {
		w.known = append(w.known, p)
	}
}

func (w *world) sample() {
	w.now += store.Time(w.Int64N(int64(second / 8)))
	pid := 1 + w.Int32N(5)
	if w.living[pid] == nil {
		w.spawn(pid)
	}
	f := fact{Sample: store.Sample{
		Time: w.now - store.Time(w.Int64N(int64(second/4))), Process: w.living[pid], TID: pick(w, pid, pid, 10*pid, 99),
		Labels: label.Values{label.Thread: pick(w, "main", "gc"), label.Cgroup: pick(w, "/", "/a", "/a/b")}, CPU: w.Int32N(3),
		Count: 1 + w.Uint64N(3), Value: 1 + w.Uint64N(1000), Truncated: w.IntN(8) == 0,
	}}
	switch n := w.IntN(20); {
	case n == 0:
		f.Process, f.TID, f.Labels[label.Thread], f.Truncated = w.outside, 0, "[outside]", false
	case n == 1: // no stack
	case n < 10 && len(w.facts) > 0:
		f.keys = slices.Clone(pick(w, w.facts...).keys)
	default:
		for range 1 + w.IntN(7) {
			f.keys = append(f.keys, store.Key(w.IntN(len(w.locations))))
		}
	}
	f.Stack = &keyStack{f.keys, func(k store.Key) store.Location { return w.locations[k] }}
	w.store.Add(&f.Sample)
	w.facts = append(w.facts, f)
	if !slices.Contains(w.known, f.Process) {
		w.known = append(w.known, f.Process)
	}
}

func (w *world) replace() {
	since, by := w.now-store.Time(w.Int64N(int64(10*second))), make(map[store.Key][]store.Span)
	for range 3 {
		key, from := store.Key(w.IntN(len(w.locations))), since-second
		for range 1 + w.IntN(3) {
			from += store.Time(w.Int64N(int64(4 * second)))
			to := store.Key(w.IntN(len(w.locations) + 1))
			if w.IntN(2) == 0 || int(to) == len(w.locations) {
				to, w.locations = store.Key(len(w.locations)), append(w.locations, w.newLocation())
			}
			if n := len(by[key]); n == 0 || by[key][n-1].From <= from {
				by[key] = append(by[key], store.Span{From: from, Key: to, Location: w.locations[to]})
			}
		}
	}
	w.store.Replace(since, by)
	for _, f := range w.facts {
		for i, key := range f.keys {
			for _, span := range by[key] {
				if !f.folded && f.Time >= since && span.From <= f.Time {
					f.keys[i] = span.Key
				}
			}
		}
	}
}

// step does one thing that loses nothing.
func (w *world) step() {
	switch w.IntN(40) {
	case 0, 1:
		w.spawn(1 + w.Int32N(5))
	case 2:
		if p := w.living[1+w.Int32N(5)]; p != nil {
			p.Name, p.UID = pick(w, "sh", "cc", "renamed"), w.Uint32N(3)
			w.store.Update(p)
		}
	case 3:
		key := w.IntN(len(w.locations))
		w.locations[key] = w.newLocation()
		w.store.Rename(store.Key(key), w.locations[key])
	case 4:
		w.replace()
	default:
		w.sample()
	}
}

func (w *world) foldByAge() {
	before := w.now - store.Time(w.Int64N(int64(12*second)))
	w.store.FinishRebuild()
	w.store.MustTrim(before, roomy)
	for i := range w.facts {
		if f := &w.facts[i]; !f.folded && f.Time >= before {
			break
		}
		w.facts[i].folded = true
	}
}

func (w *world) moment() store.Moment {
	return store.Moment{Since: 99 * second, End: w.now + 2*second, WallOffset: wallOffset, Inline: w.IntN(3) > 0}
}
