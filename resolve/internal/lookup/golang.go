package lookup

import (
	"github.com/proffs/proffs/resolve/internal/gotab"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

var _ unwind.GoCode = (*View)(nil)

// GoCall implements unwind.GoCode. It reads the code once for each site.
func (v *View) GoCall(site *sites.Site, pc uint64) (*gotab.Call, unwind.Ending) {
	cached := &sites.StepsOf(site).Go.Call
	call := cached.Load()
	switch {
	case call != nil:
	case v.Mode == images.NoWait:
		return nil, unwind.Blocked
	case v.Mode == images.BestEffort:
		return nil, unwind.Truncated
	default:
		if call = v.readGoCall(pc); call == nil {
			return nil, unwind.Truncated
		}
		cached.Store(call)
	}
	return call, unwind.Continue
}

// readGoCall blocks. It returns nil if the file cannot be read through this process just now.
func (v *View) readGoCall(pc uint64) *gotab.Call {
	inside := pc - 1
	m, _ := v.mappingAt(inside)
	if m == nil || m.Image == nil {
		return nil
	}
	im := m.Image.Get().For(v.mapper.User)
	t := im.Tables()
	if t == nil || t.Go == nil {
		return nil
	}
	address, inCode := t.Address(inside - m.Start + m.Offset)
	if !inCode {
		return nil
	}
	file, err := im.Open(v.mapper)
	if err != nil {
		return nil
	}
	defer file.Close()
	call := t.Go.CallBefore(file.File, address+1)
	if file.ReadError() != nil {
		return nil
	}
	return &call
}
