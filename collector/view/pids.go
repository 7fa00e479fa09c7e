package view

import (
	"cmp"
	"iter"
	"slices"

	"github.com/proffs/proffs/collector/internal/store"
)

// holders yields each visible process whose PID is wanted, with the N of its name PID~N: the number of later processes
// with that PID that the viewer may see.
func (v View) holders(wanted func(pid int32) bool) iter.Seq2[store.ProcessID, int] {
	return func(yield func(store.ProcessID, int) bool) {
		type holder struct {
			key store.ProcessKey
			pid int32
			id  store.ProcessID
		}
		var all []holder
		table := &v.data().Processes
		for id := range store.ProcessID(table.Len()) {
			if p := table.At(id); p.Merged == 0 && wanted(p.PID) && v.sees(p) {
				all = append(all, holder{p.Key, p.PID, id})
			}
		}
		slices.SortFunc(all, func(a, b holder) int { return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(b.key, a.key)) })
		newest := 0
		for i, h := range all {
			if h.pid != all[newest].pid {
				newest = i
			}
			forgotten := table.At(h.id).Forgotten
			if len(v.viewers) > 0 {
				forgotten = table.At(h.id).ForgottenOwn
			}
			if !yield(h.id, i-newest+int(forgotten)) {
				return
			}
		}
	}
}

func (v View) findProcess(name processName) (store.ProcessID, bool) {
	for id, back := range v.holders(func(pid int32) bool { return pid == name.pid }) {
		if back == name.back {
			return id, true
		}
	}
	return 0, false
}

// backs returns the N of PID~N by process id.
func (v View) backs() []int {
	backs := make([]int, v.data().Processes.Len())
	for id, back := range v.holders(func(int32) bool { return true }) {
		backs[id] = back
	}
	return backs
}
