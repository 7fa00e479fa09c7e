package ingest

import (
	"cmp"
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/resolve"
)

// Past either limit, a sample is stored with its cgroup as [unknown], or with the kernel's name for its thread.
const (
	labelTimeout       = Time(2 * time.Second)
	maxUnlabelledSites = 1 << 19
)

// unlabelled is the samples that have their stacks, and wait for the labels of a new cgroup or the name of a thread.
type unlabelled struct {
	samples []unlabelledSample
	sites   int
}

type unlabelledSample struct {
	entry
	stack resolve.Stack
}

// size counts the sample itself as so many sites, since a stack may have only one.
func size(stack *resolve.Stack) int { return 24 + len(stack.Sites) }

// completeLabels takes over what has been found since OriginOf, and reports whether that is all.
func (o *Origin) completeLabels(applied Time) bool {
	hasCgroup, hasThread := true, true
	if o.cgroup != nil {
		hasCgroup = o.cgroup.Apply(&o.Labels)
	}
	if o.thread != nil {
		var name string
		name, hasThread = o.thread.Name(applied)
		o.Labels[label.Thread] = cmp.Or(name, o.Labels[label.Thread])
	}
	return hasCgroup && hasThread
}

// hold copies a sample, unless there is no room.
func (u *unlabelled) hold(e *entry, stack *resolve.Stack) bool {
	if u.sites+size(stack) > maxUnlabelledSites {
		return false
	}
	u.sites += size(stack)
	u.samples = append(u.samples, unlabelledSample{*e, resolve.Stack{Sites: slices.Clone(stack.Sites), Truncated: stack.Truncated}})
	return true
}

// release stores the samples that have their labels now, and those that are overdue.
func (u *unlabelled) release(to *storeWriter, applied Time) {
	var due []unlabelledSample
	u.samples = slices.DeleteFunc(u.samples, func(s unlabelledSample) bool {
		isDue := s.from.completeLabels(applied) || s.from.Time <= applied-labelTimeout
		if isDue {
			due, u.sites = append(due, s), u.sites-size(&s.stack)
		}
		return isDue
	})
	for i := range due {
		to.write(&due[i].entry, &due[i].stack)
	}
}

func (u *unlabelled) has(until Time) bool {
	return slices.ContainsFunc(u.samples, func(s unlabelledSample) bool { return s.from.Time <= until })
}

// replace does for the held samples what store.Replace does for stored ones.
func (u *unlabelled) replace(since Time, by map[*resolve.Site][]resolve.Span) {
	for _, s := range u.samples {
		for i, site := range s.stack.Sites {
			for _, span := range by[site] {
				if max(since, span.From) <= s.from.Time {
					s.stack.Sites[i] = span.Site
				}
			}
		}
	}
}
