package view

// Size returns the memory of the tables behind a view and their number of methods, whatever its filters. The memory of a query
// follows those.
//
// Deprecated: plumbing between proffs's own packages.
func (v View) Size() (bytes, methods int) { return v.data().Bytes(), v.data().Methods.Len() }

// NameBytes returns how much of that memory is names and other texts.
//
// Deprecated: plumbing between proffs's own packages.
func (v View) NameBytes() int { return v.data().Texts.Bytes() }
