package collector

import (
	"cmp"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/option"
	"github.com/proffs/proffs/collector/internal/procs"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/resolve"
)

// JITOwner is a process that has a runtime, and who may see it.
type JITOwner struct {
	PID     int32
	UID     uint32
	Private bool // for privileged readers only
}

// JIT is what is known of one process's generated code.
type JIT struct {
	PID     int32
	UID     uint32
	Private bool // for privileged readers only
	Status  []Field
	Code    []JITCode // by address
	Loads   []JITLoad // oldest first
}

// JITCode is a piece of generated code, with the default counter's samples in it.
type JITCode struct {
	Address, Size, Samples uint64
	Tier                   view.Tier
	Method                 string
}

// JITLoad is one change to generated code.
type JITLoad struct {
	Time          time.Time
	Action        jit.Action
	Address, Size uint64
	Tier          view.Tier
	Method        string
}

// JITs lists the processes that have a runtime, live and lately exited.
func (c *Collector) JITs() []JITOwner {
	c.engine.Drain()
	var owners []JITOwner
	for pid, p := range c.engine.JITProcesses() {
		owners = append(owners, JITOwner{pid, p.UID, p.Private})
	}
	slices.SortFunc(owners, func(a, b JITOwner) int { return cmp.Compare(a.PID, b.PID) })
	return owners
}

// JIT describes the generated code of a process, if it is one that JITs lists.
func (c *Collector) JIT(pid int32) (JIT, bool) {
	c.engine.Samples(engine.ReadTimeout)
	c.engine.Runtimes(engine.DetailTimeout, func(p *procs.Process) bool { return p.PID == pid })
	p, found := c.engine.JITProcesses()[pid]
	if !found {
		return JIT{}, false
	}
	described, offset := JIT{PID: pid, UID: p.UID, Private: p.Private}, c.engine.WallOffset()
	report := jit.Report{Runtime: "unknown", Source: "none"}
	if runtime := p.Code.JIT(); runtime != nil {
		report = runtime.Report()
		var sampled []view.AddressRow
		if profile, err := c.ProfileFor(engine.DefaultCounter, Counts); err == nil {
			sampled = profile.View.Process(pid, 0).Addresses()
		}
		described.Code = withSamples(runtime.Code(), sampled)
		for _, load := range runtime.Loads() {
			described.Loads = append(described.Loads, JITLoad{
				time.Unix(0, int64(load.Time)+offset), load.Action, load.Address, load.Size, resolve.TierOf(load.Tier), load.Method,
			})
		}
	}
	if problem := p.Code.JITProblem(); problem != "" {
		report.Problems = append(slices.Clip(report.Problems), problem)
	}
	if c.engine.Settings().JIT != option.On {
		report.Hint = "JIT code is not named while jit=off; write 'set jit=on' to ctl"
	}
	described.Status = jitStatus(report)
	return described, true
}

func jitStatus(report jit.Report) []Field {
	status := []Field{
		{Key: "runtime", Value: report.Runtime},
		{Key: "version", Value: cmp.Or(report.Version, "unknown")},
		{Key: "source", Value: report.Source},
		{Key: "regions", Value: strconv.Itoa(report.Regions)},
		{Key: "reused", Value: strconv.Itoa(report.Reused)},
		{Key: "ambiguous", Value: strconv.Itoa(report.Ambiguous)},
	}
	if report.Hint != "" {
		status = append(status, Field{Key: "hint", Value: report.Hint})
	}
	for _, problem := range report.Problems {
		status = append(status, Field{Key: "problem", Value: problem})
	}
	return status
}

func withSamples(regions []jit.Region, sampled []view.AddressRow) []JITCode {
	code := make([]JITCode, len(regions))
	for i, r := range regions {
		code[i] = JITCode{Address: r.Address, Size: r.Size, Tier: resolve.TierOf(r.Tier), Method: r.Method}
	}
	for _, row := range sampled {
		i := sort.Search(len(code), func(i int) bool { return code[i].Address+code[i].Size > row.Address })
		// Earlier code at the same address keeps its own samples.
		if i < len(code) && code[i].Address <= row.Address && code[i].Method == row.Method {
			code[i].Samples += row.Samples
		}
	}
	return code
}
