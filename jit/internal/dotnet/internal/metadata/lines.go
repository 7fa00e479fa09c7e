package metadata

import (
	"cmp"
	"errors"
	"slices"
)

var errOtherIL = errors.New("the code was compiled from other IL, as after a hot reload")

// Lines returns the line of the code that a compiler has reported under each of some offsets into the IL of a row of
// MethodDef. An offset whose code may be of several lines has none.
//
// The JIT does not report every statement: none that starts with values on the stack, and when it optimizes, many others.
// Their code then lies under the offset of the statement that runs before them, or, if they only give a variable the result
// of a call, perhaps under that of the next.
func (a *Assembly) Lines(p *PDB, row uint32, reported []uint32) (map[uint32]Line, error) {
	points := p.pointsOf(row)
	if len(points) == 0 {
		return nil, nil
	}
	r := reader{from: a.image}
	instructions, ok := decode(r.body(a, row))
	if !ok || r.err != nil {
		return nil, cmp.Or(r.err, errDamaged)
	}
	return linesOf(instructions, points, reported)
}

// method is IL with its lines. Instructions go by their index.
type method struct {
	instructions []instruction
	lines        []Line
	reported     []bool
	loopStarts   map[uint32]bool // by offset
	visitedFrom  []int           // 1 more than the instruction whose walk was last there
	steps        int
}

func linesOf(instructions []instruction, points []point, reported []uint32) (map[uint32]Line, error) {
	n := len(instructions)
	m := method{instructions: instructions, lines: make([]Line, n), reported: make([]bool, n), visitedFrom: make([]int, n)}
	m.loopStarts = map[uint32]bool{}
	var line Line
	for i, in := range instructions {
		for ; len(points) > 0 && points[0].offset <= in.offset; points = points[1:] {
			line = points[0].Line
		}
		m.lines[i] = line
		for _, target := range in.targets {
			if target <= in.offset {
				m.loopStarts[target] = true
			}
		}
	}
	for _, offset := range reported {
		i, found := m.index(offset)
		if !found {
			return nil, errOtherIL
		}
		m.reported[i] = true
	}
	lines := map[uint32]Line{}
	for i, in := range instructions {
		if m.reported[i] && m.lines[i] != (Line{}) && m.staysOnItsLine(i) && !m.mayHoldEarlierCall(i) {
			lines[in.offset] = m.lines[i]
		}
	}
	return lines, nil
}

func (m *method) index(offset uint32) (int, bool) {
	return slices.BinarySearchFunc(m.instructions, offset, func(in instruction, offset uint32) int { return cmp.Compare(in.offset, offset) })
}

// isOther reports whether an instruction is of another line than the first. One that the compiler has added is of none.
func (m *method) isOther(i, first int) bool {
	return m.lines[i] != m.lines[first] && m.lines[i] != Line{}
}

// staysOnItsLine reports whether all the work on the ways from an instruction to the next reported ones is of its line.
func (m *method) staysOnItsLine(first int) bool {
	const maxSteps = 4 * maxILBytes // for all the walks of a method
	for todo := []int{first}; len(todo) > 0; {
		i := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; i >= len(m.instructions) || m.visitedFrom[i] == first+1 || m.reported[i] && i != first {
			continue
		}
		in := m.instructions[i]
		m.visitedFrom[i], m.steps = first+1, m.steps+1+len(in.targets)
		idle := in.kind == moves || in.kind == assigns || in.kind == jumps || in.kind == returns
		if m.steps > maxSteps || !idle && m.isOther(i, first) {
			return false
		}
		// A loop is entered by a jump to its condition, which the JIT may replace by a way straight into its body.
		entersLoop := in.kind == jumps && i+1 < len(m.instructions) && m.loopStarts[m.instructions[i+1].offset]
		if entersLoop || in.kind != jumps && in.kind != returns && in.kind != throws {
			todo = append(todo, i+1)
		}
		for _, target := range in.targets {
			next, _ := m.index(target)
			todo = append(todo, next)
		}
	}
	return true
}

// mayHoldEarlierCall reports whether an instruction follows unreported statements that assign to variables, with a call.
func (m *method) mayHoldEarlierCall(first int) bool {
	hasCall := false
	for i := first - 1; i >= 0; i-- {
		in := m.instructions[i]
		if endsLine := m.lines[i] != m.lines[i+1]; endsLine && (hasCall || in.kind != assigns && i == first-1) {
			break
		}
		if m.reported[i] {
			return false
		}
		hasCall = hasCall || in.kind == calls && m.isOther(i, first)
	}
	return hasCall
}
