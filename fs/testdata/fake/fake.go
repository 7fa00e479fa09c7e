// Package fake stands in for a collector and its sessions, with samples whose every number is known.
package fake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// Collector records the commands that reach it. It refuses to save a session named "taken".
type Collector struct {
	Views       map[string]func() view.View // by counter
	Definitions []collector.Definition      // if nil, one for each view
	Needed      atomic.Uint32               // the collector.Need of the latest reader
	Before      func(call string) error     // if set, runs inside each command, and may block or fail it
	PoolBytes   int                         // 0 is ample

	makePool sync.Once
	pool     collector.MemoryPool
	mu       sync.Mutex
	calls    []string
}

// With returns a collector whose default counter always holds v.
func With(v view.View) *Collector {
	return &Collector{Views: map[string]func() view.View{"default": func() view.View { return v }}}
}

// Calls returns the commands since it was last asked.
func (c *Collector) Calls() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := c.calls
	c.calls = nil
	return calls
}

func (c *Collector) record(verb string, args ...string) error {
	call := fmt.Sprintf("%s%q", verb, args)
	if c.Before != nil {
		if err := c.Before(call); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
	return nil
}

func (c *Collector) Start(names ...string) error  { return c.record("Start", names...) }
func (c *Collector) Stop(names ...string) error   { return c.record("Stop", names...) }
func (c *Collector) Reset(names ...string) error  { return c.record("Reset", names...) }
func (c *Collector) Delete(name string) error     { return c.record("Delete", name) }
func (c *Collector) SetSettings(a []string) error { return c.record("SetSettings", a...) }
func (c *Collector) SessionDir() string           { return "/var/secret" }

func (c *Collector) New(_ collector.Caller, name, event string, options []string) error {
	return c.record("New", append([]string{name, event}, options...)...)
}

func (c *Collector) SetOptions(_ collector.Caller, name string, options []string) error {
	return c.record("SetOptions", append([]string{name}, options...)...)
}

func (c *Collector) Save(name string, replace bool) error {
	if name == "taken" && !replace {
		return refusal.New(refusal.Exists, "the session taken exists")
	}
	return c.record("Save", name, fmt.Sprint(replace))
}

func (c *Collector) SaveView(name string, replace bool, path string, p collector.Profile) error {
	return c.record("SaveView", name, fmt.Sprint(replace), path, fmt.Sprint(p.View.Summary().Samples))
}

func (c *Collector) Counters() []collector.Definition {
	definitions := c.Definitions
	if definitions == nil {
		for _, name := range slices.Sorted(maps.Keys(c.Views)) {
			definitions = append(definitions, collector.Definition{Name: name, Event: "cpu-clock", Running: true})
		}
	}
	return definitions
}

func (c *Collector) Settings() []collector.Field { return fields("jit", "on", "history", "1h") }

func (c *Collector) Events() []collector.Field {
	return fields("software", "cpu-clock", "tracepoint", "sched:sched_switch")
}

func (c *Collector) Poll(name string, need collector.Need) (collector.Profile, error) {
	return c.ProfileFor(name, need)
}

func (c *Collector) ProfileFor(name string, need collector.Need) (collector.Profile, error) {
	c.Needed.Store(uint32(need))
	v, ok := c.Views[name]
	if !ok {
		return collector.Profile{}, refusal.New(refusal.NotFound, "no counter %q", name)
	}
	p := profile(name, "cpu-clock", v())
	if name == "probe" {
		p = profile(name, "uprobe:/home/bob/secret:f", p.View)
		p.Notes = []string{"77 samples of secret were lost"}
		p.Lost, p.PublicEvent, p.PublicStatus = 77, "uprobe", fields("state", "running", "event", "uprobe", "hz", "99")
		p.Status = append(p.Status, fields("lost", "77", "cgroup", "/secret")...)
	}
	return p, nil
}

func profile(name, event string, v view.View) collector.Profile {
	status := fields("state", "running", "event", event, "hz", "99")
	return collector.Profile{Name: name, Event: event, Unit: "nanoseconds", Running: true, Count: 12345, View: v,
		Status: status, PublicEvent: event, PublicStatus: status}
}

// Process knows one idle process, Bob's 2222.
func (c *Collector) Process(pid int32) (view.ProcessInfo, bool) {
	return view.ProcessInfo{PID: pid, Name: "secret-idle", UID: Bob}, pid == 2222
}

func (c *Collector) JITs() []collector.JITOwner {
	return []collector.JITOwner{{PID: 2000, UID: Bob}, {PID: 300, UID: Alice, Private: true}, {PID: 150, UID: Alice}}
}

func (c *Collector) JIT(pid int32) (collector.JIT, bool) {
	for _, owner := range c.JITs() {
		if owner.PID != pid {
			continue
		}
		jit := collector.JIT{PID: pid, UID: owner.UID, Private: owner.Private, Status: fields("runtime", "node", "hint", "add --perf-basic-prof")}
		if pid != 150 {
			jit.Code = []collector.JITCode{
				{Address: 0x7f0000002000, Size: 96, Samples: 16, Tier: view.Optimized, Method: "secret.Cart.total"},
				{Address: 0x7f0000001000, Size: 4096, Tier: view.Baseline, Method: "secret.Shop.run"},
			}
			jit.Loads = []collector.JITLoad{{Time: time.Unix(fakeview.Epoch, 5e6), Action: "load", Address: 0x7f0000002000, Size: 96, Tier: view.Optimized, Method: "secret.Cart.total"}}
		}
		return jit, true
	}
	return collector.JIT{}, false
}

func fields(pairs ...string) []collector.Field {
	var fields []collector.Field
	for pair := range slices.Chunk(pairs, 2) {
		fields = append(fields, collector.Field{Key: pair[0], Value: pair[1]})
	}
	return fields
}

// Sessions holds before, which the Machine can be compared with; faults, of another event; and corrupt.
type Sessions struct{}

func (Sessions) List() ([]string, error) { return []string{"before", "corrupt", "faults"}, nil }

func (s Sessions) Has(name string) bool {
	names, _ := s.List()
	return slices.Contains(names, name)
}

func (Sessions) OpenWithin(name string, _ *collector.Lease) (collector.Session, error) {
	event, ok := map[string]string{"before": "cpu-clock", "faults": "page-faults"}[name]
	if !ok {
		return collector.Session{}, refusal.New(refusal.Corrupt, "the session %s fails its checksum", name)
	}
	return collector.Session{Status: fields("host", "test"), Profiles: []collector.Profile{profile("default", event, Before())}}, nil
}

func (Sessions) Delete(name string) error {
	return refusal.New(refusal.Denied, "the session %s is on a read-only disk", name)
}

func (Sessions) Crash() time.Time { return time.Time{} }

// Past has the counters default and faults, with the samples of Before.
type Past struct{}

func (Past) Counters() ([]string, error) { return []string{"faults"}, nil }

func (Past) ProfileWithin(name string, _ collector.Window, _ collector.Need, _ *collector.Lease) (collector.Profile, error) {
	return profile(name, "cpu-clock", Before()), nil
}

func (Past) Process(int32) (view.ProcessInfo, bool) { return view.ProcessInfo{}, false }

func (Past) Status() ([]collector.Field, error) { return fields("from", "1", "problem", "secret"), nil }

func (Past) Delete() error { return refusal.New(refusal.Busy, "another daemon keeps the past") }

// Memory is the default setting.
func (*Collector) Memory() int64 { return 256 << 20 }

func (c *Collector) MemoryPool() collector.MemoryPool {
	c.makePool.Do(func() { c.pool = fakeview.Pool(cmp.Or(c.PoolBytes, 200<<20)) })
	return c.pool
}

// ExportStatus has a key that only controllers may see.
func (*Collector) ExportStatus() []collector.Field { return fields("export_url", "http://secret") }
