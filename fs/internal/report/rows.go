package report

import (
	"path"
	"slices"
	"strings"

	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/pathname"
	"github.com/proffs/proffs/fs/internal/text"
)

// row is a set of samples with the cells that name it.
type row struct {
	view.Weight
	cells []string
	path  func() string // to its own view, made only when asked; nil if it has none
	other bool          // its last cell is [other], even in a column of numbers
}

// rowsOf converts the rows of a query.
func rowsOf[R any](found []R, convert func(R) row) []row {
	rows := make([]row, len(found))
	for i, r := range found {
		rows[i] = convert(r)
	}
	return rows
}

// otherRow is what has been folded away. It has no id, so its numbers are 0.
func otherRow(weight view.Weight, numbers int) row {
	r := row{Weight: weight, other: true}
	for range numbers {
		r.cells = append(r.cells, "0")
	}
	r.cells = append(r.cells, view.OtherName)
	return r
}

func at(elements ...string) func() string {
	return func() string { return strings.Join(elements, "/") }
}

func atName(kind, name string) func() string {
	return func() string { return kind + "/" + pathname.Encode(name) }
}

func atMethod(image, method string) func() string {
	return func() string { return methodPath(image, method) }
}

func methodPath(image, method string) string {
	return "image/" + pathname.Encode(image) + "/method/" + pathname.Encode(method)
}

func processElement(pid int32, back int) string {
	if back == 0 {
		return text.Int(pid)
	}
	return text.Int(pid) + "~" + text.Int(back)
}

func processRows(v view.View) []row {
	return rowsOf(v.Processes(), func(p view.ProcessRow) row {
		if p.Other {
			return otherRow(p.Weight, 1)
		}
		return row{Weight: p.Weight, cells: []string{text.Int(p.PID), p.Name}, path: at("process", processElement(p.PID, p.Back))}
	})
}

func programRows(v view.View) []row {
	return rowsOf(v.Programs(), func(p view.ProgramRow) row {
		r := row{Weight: p.Weight, cells: []string{text.Int(p.Processes), p.Name}, path: atName("process", p.Name)}
		if processIDSyntax.MatchString(p.Name) {
			r.path = at("process", pathname.EncodeEscaped(p.Name))
		}
		return r
	})
}

func threadRows(v view.View) []row {
	return rowsOf(v.Threads(), func(t view.ThreadRow) row {
		r := threadRow(&t, nil)
		if !t.Other {
			r.path = func() string { return threadPath(&t) }
		}
		return r
	})
}

// threadRow appends its cells to buffer, and has no path.
func threadRow(t *view.ThreadRow, buffer []string) row {
	return row{Weight: t.Weight, cells: append(buffer, text.Int(t.PID), text.Int(t.TID), t.Name), other: t.Other}
}

func threadPath(t *view.ThreadRow) string {
	switch {
	case t.Other:
		return ""
	case t.Shared:
		return "process/" + processElement(t.PID, t.Back) + "/thread/" + text.Int(t.TID)
	}
	return "thread/" + text.Int(t.TID)
}

func imageRows(v view.View) []row {
	return rowsOf(v.Images(), func(i view.ImageRow) row {
		return row{Weight: i.Weight, cells: []string{i.Path}, path: atName("image", i.Path)}
	})
}

func methodRows(v view.View) []row {
	return rowsOf(v.Methods(), func(m view.MethodRow) row {
		return row{Weight: m.Weight, cells: []string{path.Base(m.Image), m.Method}, path: atMethod(m.Image, m.Method)}
	})
}

func cpuRows(v view.View) []row {
	return rowsOf(v.CPUs(), func(c view.CPURow) row {
		if c.Other {
			return otherRow(c.Weight, 0)
		}
		return row{Weight: c.Weight, cells: []string{text.Int(c.CPU)}, path: at("cpu", text.Int(c.CPU))}
	})
}

func tierRows(v view.View) []row {
	return rowsOf(v.Tiers(), func(t view.TierRow) row {
		if t.Other {
			return otherRow(t.Weight, 0)
		}
		return row{Weight: t.Weight, cells: []string{t.Tier.String()}, path: at("tier", t.Tier.String())}
	})
}

func (r row) ownView() string {
	if r.path == nil {
		return ""
	}
	return r.path()
}

// line returns the row for layout, with the cells of its numbers first.
func (r row) line(measures ...string) text.Row {
	line := text.Row{Cells: slices.Concat(measures, r.cells), Value: r.Value, Path: r.path}
	if r.other {
		line.Markers = text.Cell(len(line.Cells) - 1)
	}
	return line
}
