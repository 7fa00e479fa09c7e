package lines

// readAranges maps the offset of each unit in .debug_aranges to whether it covers a query. The section is often
// missing, or lists only the units of one of several compilers; for the rest, the root entry must be read.
func (s *search) readAranges() (covers map[uint64]bool) {
	var corrupt error // ignored: the section only makes the search faster
	defer catch(&corrupt)
	listed := map[uint64]bool{}
	r := openSection(s.main.source, "aranges", sequentialWindow, s.budget)
	for r.offset() < r.size {
		start := r.offset()
		end, offsetSize := r.length()
		version, unit, addressSize, segmentSize := r.uint(2), r.uint(offsetSize), r.byte(), r.byte()
		if version != 2 || segmentSize != 0 || addressSize != 4 && addressSize != 8 {
			return nil
		}
		pair := 2 * uint64(addressSize)
		r.skip(-(r.offset() - start) % pair) // the pairs are aligned within their set
		covered := listed[unit]
		// A pair of zeros ends a set, but so may a linker mark a function that it has discarded.
		for r.offset()+pair <= end {
			low, length := r.uint(addressSize), r.uint(addressSize)
			covered = covered || low+length > low && len(s.queries.within(low, low+length)) > 0
		}
		if len(listed) == maxListedUnits {
			return nil
		}
		listed[unit] = covered
		r.seek(end)
	}
	return listed
}

const maxListedUnits = 1 << 17
