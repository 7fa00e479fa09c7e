package metadata

import "sort"

// Lines gives the lines of one method's IL.
type Lines struct {
	points []point
	starts []start // by IL offset
}

// Lines reads those of a row of MethodDef. It returns nil if the method has none.
func (a *Assembly) Lines(p *PDB, row uint32) (*Lines, error) {
	points := p.pointsOf(row)
	if len(points) == 0 {
		return nil, nil
	}
	starts, err := a.startsOf(row)
	if err != nil {
		return nil, err
	}
	return &Lines{points, starts}, nil
}

// IsInstruction reports whether one starts at an offset.
func (l *Lines) IsInstruction(offset uint32) bool {
	return int(offset) < len(l.starts) && l.starts[offset] != noStart
}

// From returns the line of the code that the JIT reports under an offset. That code reaches to the next place that the
// JIT could have reported. If that is beyond the start of another line, as where the compiler has passed a value from
// one statement to the next on the stack, it has none.
func (l *Lines) From(offset uint32) Line {
	i := sort.Search(len(l.points), func(i int) bool { return l.points[i].offset > offset }) - 1
	if i < 0 {
		return Line{}
	}
	end := int(offset) + 1
	for end < len(l.starts) && l.starts[end] != statementStart {
		end++
	}
	line := l.points[i].Line
	for _, later := range l.points[i+1:] {
		if int(later.offset) >= end {
			break
		}
		if later.Line != line && later.Line != (Line{}) {
			return Line{}
		}
	}
	return line
}
