package lookup

import (
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

var _ unwind.KnownCode = (*View)(nil)

// KnownAround implements unwind.KnownCode. That UserAt has checked the user's rights to the image, and marked it as used.
func (v *View) KnownAround(address uint64, claimable bool) (sites.Mapped, bool) {
	m := v.found
	if m == nil || address < m.Start || address >= m.End ||
		m.Image == nil || m.Image.MayBeGenerated() || m.Claimable && !claimable || m.Copy != nil || v.process.Moves.Overlap(m) {
		return sites.Mapped{}, false
	}
	table, lock := m.Image.Get().For(v.mapper.User).Sites()
	return sites.Mapped{Locker: lock, Table: table, Start: m.Start, End: m.End, Offset: m.Offset}, true
}
