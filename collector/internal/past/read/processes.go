package read

import (
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// processKeys gives the processes of all daemons keys of one order. A process that has outlived a daemon keeps one key, and no
// two of different boots share one.
type processKeys struct {
	daemons map[string]store.ProcessKey // the high bits of their keys
	aliases map[store.ProcessKey]store.ProcessKey
	holders map[bootPID]holder // the latest
}

type bootPID struct {
	boot string
	pid  int32
}

type holder struct {
	key, daemon store.ProcessKey
	start       store.Time
	program     string
	ended       bool
}

const keyBits = 40

func newProcessKeys() processKeys {
	return processKeys{map[string]store.ProcessKey{}, map[store.ProcessKey]store.ProcessKey{}, map[bootPID]holder{}}
}

// adjuster returns a merge.Source's Adjust for the next file.
func (k *processKeys) adjuster(head *file.Head, tables *store.Tables) func(*store.ProcessEntry) {
	daemon, known := k.daemons[head.Daemon]
	if !known {
		daemon = store.ProcessKey(len(k.daemons)) << keyBits
		k.daemons[head.Daemon] = daemon
	}
	return func(p *store.ProcessEntry) {
		if p.PID == 0 { // it stands for all processes outside the namespace
			return
		}
		own, at := daemon|p.Key&(1<<keyBits-1), bootPID{head.Boot, p.PID}
		now := holder{own, daemon, p.Start, tables.Texts.At(p.Program), p.End != 0}
		before, held := k.holders[at]
		if alias, ok := k.aliases[own]; ok {
			now.key = alias
		} else if held && before.goesOnAs(now) {
			now.key, k.aliases[own] = before.key, before.key
		}
		if !held || now.key >= before.key {
			now.program = strings.Clone(now.program)
			k.holders[at] = now
		}
		p.Key, p.Start, p.End = now.key, inUnix(p.Start, head), inUnix(p.End, head)
	}
}

// goesOnAs reports whether a later daemon's process is the same. That daemon has from /proc the time of its fork, in ticks,
// where the earlier may have seen its exec.
func (h holder) goesOnAs(later holder) bool {
	return h.daemon != later.daemon && !h.ended && h.program == later.program && later.start < h.start+store.Time(time.Second/4)
}

func inUnix(t store.Time, head *file.Head) store.Time {
	if t == 0 {
		return 0
	}
	return t + store.Time(head.WallOffset)
}
