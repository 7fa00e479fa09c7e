package space

// Editor is a space that changes. Until the next Freeze it changes in place what it has made since the last, so a burst of
// mmaps leaves little garbage. Its Space may be read, but not kept. The zero value has nothing mapped.
type Editor struct {
	Space
	frozen uint64 // others may hold the nodes that have no larger serial
}

// Edit returns an editor that starts from s.
func (s Space) Edit() Editor { return Editor{s, s.root.newestSerial()} }

// Map records an mmap, which replaces whatever it overlaps.
func (e *Editor) Map(m Mapping) {
	left, right := e.split(e.root, m.Start, m.End)
	e.root = e.join(left, numbered(m), right)
}

// Freeze returns the space as it is now, to keep.
func (e *Editor) Freeze() Space {
	e.frozen = max(e.frozen, e.root.newestSerial())
	return e.Space
}
