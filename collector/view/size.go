package view

// Bytes returns the memory of the tables behind a view, whatever its filters. That of a query is in proportion.
//
// Deprecated: plumbing between proffs's own packages.
func (v View) Bytes() int { return v.data().Bytes() }
