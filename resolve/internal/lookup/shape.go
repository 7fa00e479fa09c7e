package lookup

import (
	"github.com/proffs/proffs/resolve/internal/elffile"
	"github.com/proffs/proffs/resolve/internal/images"
	"github.com/proffs/proffs/resolve/internal/sites"
	"github.com/proffs/proffs/resolve/internal/steps"
	"github.com/proffs/proffs/resolve/internal/unwind"
)

// Shape implements unwind.Code. Each part is read once for each site.
func (v *View) Shape(site *sites.Site, pc uint64, exact bool, parts steps.Parts) (*steps.Shape, unwind.Ending) {
	cached := sites.ShapeOf(site)
	shape := cached.Load()
	if shape != nil && shape.Exact == exact && shape.Parts&parts == parts {
		return shape, unwind.Continue
	}
	switch v.Mode {
	case images.NoWait:
		return nil, unwind.Blocked
	case images.BestEffort:
		return nil, unwind.Truncated
	}
	if shape == nil || shape.Exact != exact {
		shape = &steps.Shape{Exact: exact}
	}
	if shape = v.readShape(*shape, pc, parts); shape == nil {
		return nil, unwind.Truncated
	}
	cached.Store(shape)
	return shape, unwind.Continue
}

// readShape blocks. It returns nil if the file cannot be read through this process just now.
func (v *View) readShape(shape steps.Shape, pc uint64, parts steps.Parts) *steps.Shape {
	inside := unwind.CallSite(pc, shape.Exact)
	m, _ := v.mappingAt(inside)
	if m == nil || m.Image == nil {
		return nil
	}
	im := m.Image.Get().For(v.mapper.User)
	t := im.Tables()
	if t == nil || t.Shapes == nil {
		return nil
	}
	address, inCode := t.Address(inside - m.Start + m.Offset)
	if !inCode {
		return nil
	}
	read, _ := t.Shapes.Read(shape, address+pc-inside, parts, func() (*elffile.File, error) { return im.Open(v.mapper) })
	return read
}
