package tree

import (
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/report"
	"github.com/proffs/proffs/fs/internal/text"
)

// jitDir answers for another user's process exactly as for one that does not exist.
func (t *Tree) jitDir() Node {
	visible := func(user access.User) []int32 {
		var pids []int32
		for _, owner := range t.daemon.Collector.JITs() {
			if user.Owns(owner.UID, owner.Private) {
				pids = append(pids, owner.PID)
			}
		}
		slices.Sort(pids)
		return slices.Compact(pids)
	}
	return collection(access.Light,
		func(user access.User) ([]string, error) {
			var names []string
			for _, pid := range visible(user) {
				names = append(names, text.Int(pid))
			}
			return names, nil
		},
		func(user access.User, name string) (Node, error) {
			for _, pid := range visible(user) {
				if text.Int(pid) == name {
					return directory(func() []member { return t.jitMembers(pid) }), nil
				}
			}
			return Node{}, noRuntime(name)
		})
}

func noRuntime(pid string) error {
	return refusal.New(refusal.NotFound, "no JIT runtime is known in process %q; jit/ lists those that are", pid)
}

func (t *Tree) jitMembers(pid int32) []member {
	show := func(format func(collector.JIT) []byte) Node {
		return file(access.Query, func(user access.User) ([]byte, error) {
			// The PID may have passed to another's process since the lookup.
			jit, ok := t.daemon.Collector.JIT(pid)
			if !ok || !user.Owns(jit.UID, jit.Private) {
				return nil, noRuntime(text.Int(pid))
			}
			return format(jit), nil
		})
	}
	members := []member{named("status", show(func(j collector.JIT) []byte { return appendFields(nil, j.Status) }))}
	addTable := func(name string, table func(collector.JIT) text.Table) {
		twin := named(name+".json", show(func(j collector.JIT) []byte { return table(j).JSON() }))
		twin.unlisted = true
		members = append(members, named(name, show(func(j collector.JIT) []byte { return table(j).Text() })), twin)
	}
	addTable("code", report.JITCode)
	addTable("loads", report.JITLoads)
	return members
}
