package write

import (
	"slices"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// rewriteBudget bounds what is written again for late names that nobody has asked for: as much as is appended, and a little more.
type rewriteBudget struct {
	bytes    int
	earnedAt store.Time
}

const maxRewriteBytes, rewriteBytesPerSecond = 1 << 20, 16

func (b *rewriteBudget) earn(now store.Time) {
	if seconds := (now - b.earnedAt) / store.Time(time.Second); seconds > 0 {
		b.earnedAt = now
		b.credit(int(seconds) * rewriteBytesPerSecond)
	}
}

func (b *rewriteBudget) credit(bytes int) { b.bytes = min(b.bytes+bytes, maxRewriteBytes) }

// spend may leave a debt, so that a large file has its turn too.
func (b *rewriteBudget) spend(bytes int) bool {
	if b.bytes <= 0 {
		return false
	}
	b.bytes -= bytes
	return true
}

// rewriteRenamed replaces the files of closed parts whose rows have got new names.
func (w *Writer) rewriteRenamed(urgency Urgency) (err error) {
	w.renamable = slices.DeleteFunc(w.renamable, func(p *part) bool {
		if err == nil && p.stale && (urgency != Routine || p.ending || w.rewrites.spend(p.fileBytes)) {
			var again bool
			again, err = w.rewrite(p)
			p.merger, p.stale = nil, err != nil
			return !again || p.ending
		}
		return p.ending
	})
	// Those that have left their history, which are the oldest, would only be found out by a rewrite.
	w.renamable = slices.Delete(w.renamable, 0, max(len(w.renamable)-maxRenamable, 0))
	return err
}

const maxRenamable = 256

// rewrite reports whether a part can be rewritten again.
func (w *Writer) rewrite(p *part) (again bool, err error) {
	if !p.retake(w.Retake) {
		return false, nil
	}
	groups, err := file.List(w.Disk, p.series, false)
	if err != nil {
		return true, err
	}
	for _, g := range groups {
		i := slices.IndexFunc(g.Parts, func(other file.Part) bool { return other.Number == p.number })
		if i < 0 || g.Parts[i].Seconds == nil || !g.HasAllParts() {
			continue
		}
		w.upkeepDue = true // it makes the coarser files again
		for _, coarser := range []*file.File{g.Hours, g.Parts[i].Minutes} {
			if coarser != nil && err == nil {
				err = file.Remove(w.Disk, coarser.Path())
			}
		}
		if err != nil {
			return true, err
		}
		return true, w.writeSeconds(p)
	}
	return false, nil
}
