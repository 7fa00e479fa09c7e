package jit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
)

const noSource = "none"

// Report is what is known of a process's runtime.
type Report struct {
	Runtime   string // such as "hotspot 21.0.4", "node" or "python 3.13"; "unknown" if nothing tells
	Version   string // such as "3.13.5"; empty if nothing tells
	Source    string // the most trusted that gives names, such as "hotspot", "cpython", "jitdump" or "perfmap"; else "none"
	Regions   int
	Reused    int      // regions that took the address of an earlier one
	Ambiguous int      // frames named [ambiguous]
	Hint      string   // for a known runtime with no source, what would give it one
	Problems  []string // what was ignored or failed, and why
}

// Report describes the process as of the last Refresh.
func (p *Process) Report() Report {
	r := p.reportOnNames()
	for _, source := range p.found.Load().sources {
		if explainer, ok := source.(code.LineExplainer); ok {
			r.Problems = append(r.Problems, explainer.NoLines()...)
		}
	}
	return r
}

// reportOnNames has only the problems that may have cost names.
func (p *Process) reportOnNames() Report {
	found := p.found.Load()
	var r Report
	var hint string
	counted := false // the regions are those of best
	for _, source := range found.sources {
		status := source.Status()
		if !status.OnlySplices && !counted {
			r.Regions, r.Reused, counted = status.Regions, status.Reused, status.Source != ""
		}
		r.Source = cmp.Or(r.Source, status.Source)
		r.Runtime, r.Version, hint = cmp.Or(r.Runtime, status.Runtime), cmp.Or(r.Version, status.Version), cmp.Or(hint, status.Hint)
		r.Ambiguous += status.Ambiguous
		for _, problem := range status.Problems {
			if !slices.Contains(r.Problems, problem) {
				r.Problems = append(r.Problems, problem)
			}
		}
	}
	r.Runtime = cmp.Or(r.Runtime, found.host.Name, "unknown")
	_, inName, _ := strings.Cut(r.Runtime, " ")
	r.Version = cmp.Or(r.Version, inName)
	if r.Source != "" {
		return r
	}
	r.Source, r.Hint = noSource, cmp.Or(hint, found.host.Hint)
	if hint != "" && found.host.Hint != "" {
		r.Hint += "; without that, " + found.host.Hint
	}
	return r
}

// Calm reports whether samples can wait some tenths of a second for Step, at little risk to their names.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Calm() bool {
	calm := false
	for _, source := range p.found.Load().sources {
		if status := source.Status(); status.Source != "" {
			if calm = status.Calm; !calm {
				break
			}
		}
	}
	return calm
}

// Hurried reports whether samples are losing their names by waiting for Step, and so should wait as little as they can.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Hurried() bool {
	return slices.ContainsFunc(p.found.Load().sources, func(source code.Source) bool {
		hurrier, ok := source.(code.Hurrier)
		return ok && hurrier.Hurried()
	})
}

// Settled reports whether a runtime that is Calm can wait as long as one whose frames BPF has copied.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Settled() bool {
	return slices.ContainsFunc(p.found.Load().sources, func(source code.Source) bool {
		settler, ok := source.(code.Settler)
		return ok && settler.Settled()
	})
}

// Code lists, by address, the code known to be there now, or at exit.
func (p *Process) Code() []Region {
	if source, ok := p.best(); ok {
		return source.Code()
	}
	return nil
}

// Loads lists the recent changes to the code, oldest first.
func (p *Process) Loads() []Load {
	if source, ok := p.best(); ok {
		return source.Loads()
	}
	return nil
}

// Bytes estimates the memory held.
//
// Deprecated: plumbing between proffs's own packages.
func (p *Process) Bytes() int {
	total := int(p.frameBytes.Load())
	for _, source := range p.found.Load().sources {
		total += source.Bytes()
	}
	return total
}

// best returns the most trusted source that gives names and keeps a list of code.
func (p *Process) best() (code.Source, bool) {
	for _, source := range p.found.Load().sources {
		if status := source.Status(); !status.OnlySplices && status.Source != "" {
			return source, true
		}
	}
	return nil, false
}
