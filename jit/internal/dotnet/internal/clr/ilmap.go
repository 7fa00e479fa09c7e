package clr

import "github.com/proffs/proffs/jit/internal/dotnet/internal/ilmap"

// ILMap returns the map from a method's code, counted from its Entry, to its IL. It is empty if the runtime has none.
func (rt *Runtime) ILMap(c Code) ([]ilmap.Entry, error) {
	r := rt.reader()
	if p := c.precompiled; p.info != 0 {
		if header := r.Word(p.info + r.imageHeader); r.Err == nil {
			return ilmap.Precompiled(From(rt.memory, p.base), int64(header-p.base), p.index)
		}
	} else if info := r.Word(c.header); info != 0 { // the header's first field
		return ilmap.Compiled(From(rt.memory, info), r.maps)
	}
	return nil, r.Err
}
