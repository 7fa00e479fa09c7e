package store_test

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proffs/proffs/collector/internal/label"
	"github.com/proffs/proffs/collector/internal/owncode"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/collector/view"
)

// answers is every row of every table of a view, by a text that names the row.
type answers map[string]view.Weight

func (a answers) add(w view.Weight, row ...any) {
	key := fmt.Sprintln(row...)
	a[key] = view.Weight{Samples: a[key].Samples + w.Samples, Value: a[key].Value + w.Value}
}

func (a answers) count(samples uint64, row ...any) {
	if samples > 0 {
		a.add(view.Weight{Samples: samples}, row...)
	}
}

func is(name string) view.Match { return func(other string) bool { return other == name } }

// calledOffset is the function whose callers and callees are asked for.
const calledOffset = 16

// ask collects a view's answers. A row that comes twice shows as an extra one.
func ask(v view.View) answers {
	a := answers{}
	row := func(w view.Weight, row ...any) {
		if _, ok := a[fmt.Sprintln(row...)]; ok {
			row = append(row, "again")
		}
		a.add(w, row...)
	}
	s := v.Summary()
	row(s.Weight, "all")
	a.count(s.Unknown, "unknown")
	a.count(s.Ambiguous, "ambiguous")
	a.count(s.Truncated, "truncated")
	a.count(s.Folded, "folded")
	a.count(s.Other, "cut")
	row(view.Weight{}, "history from", s.HistoryFrom.UnixNano())
	for _, h := range s.Hints {
		a.count(h.Samples, "hint", h.Text)
	}
	for _, r := range v.Processes() {
		info, _ := v.ProcessInfo(r.PID, r.Back)
		row(r.Weight, "process", r.PID, r.Back, r.Name, info.Cmdline)
	}
	for _, r := range v.Programs() {
		row(r.Weight, "program", r.Name)
		a.count(uint64(r.Processes), "processes of", r.Name)
	}
	for _, r := range v.Threads() {
		a.add(r.Weight, "thread", r.PID, r.TID, r.Other)
	}
	for _, r := range v.Cgroups() {
		row(r.Weight, "cgroup", r.Path)
	}
	for _, r := range v.CPUs() {
		row(r.Weight, "cpu", r.CPU)
	}
	for _, r := range v.Timeline() {
		row(r.Weight, "second", r.UnixSecond)
	}
	for _, r := range v.Images() {
		row(r.Weight, "image", r.Path)
	}
	for _, r := range v.Tiers() {
		row(r.Weight, "tier", r.Tier)
	}
	for _, r := range v.Methods() {
		row(r.Weight, "method", r.Image, r.Method)
		row(r.Total, "total", r.Image, r.Method)
	}
	for _, r := range v.Functions() {
		row(r.Weight, "function", r.Image, r.Offset, r.Method, r.Signature)
	}
	callers, callees := v.FunctionCalls(calledOffset)
	for _, r := range callers {
		row(r.Weight, "function caller", r.Image, r.Method)
	}
	for _, r := range callees {
		row(r.Weight, "function callee", r.Image, r.Method)
	}
	for _, r := range v.Lines() {
		row(r.Weight, "line", r.File, r.Line, r.Method)
	}
	for _, r := range v.Addresses() {
		row(r.Weight, "address", r.Address, r.Method)
	}
	for _, r := range v.Callers(is("f1")) {
		row(r.Weight, "caller", r.Image, r.Method)
	}
	for _, r := range v.Callees(is("f1")) {
		row(r.Weight, "callee", r.Image, r.Method)
	}
	for _, r := range fakeview.Stacks(v) {
		row(r.Weight, "stack", r.Frames)
	}
	for r := range v.Traces() {
		a.add(r.Weight, "trace", r.PID, r.TID, r.Process, r.Thread, r.Cgroup, r.Frames)
	}
	return a
}

// model answers the same questions from a world's record, in the plainest way.
type model struct {
	*world
	store.Moment
	viewer   int // a uid, or -1
	from, to int64
	filters  []func(*fact, []view.TraceFrame) bool

	cuts       map[int]func([]view.TraceFrame) int // how many frames to keep, after the filter with that index
	inFunction bool                                // the view has been narrowed to calledOffset since the last cut
}

func (m *model) sees(p *store.Process) bool {
	return m.viewer < 0 || !p.Private && int(p.UID) == m.viewer
}

func (m *model) back(p *store.Process) (back int) {
	for _, later := range m.known {
		if later.PID == p.PID && later.Key > p.Key && m.sees(later) {
			back++
		}
	}
	return back
}

func marker(name string, tier view.Tier) view.TraceFrame {
	return view.TraceFrame{Method: name, Image: name, Tier: tier}
}

func (m *model) frames(f *fact) (frames []view.TraceFrame, hints map[int]string) {
	hints = map[int]string{} // by the number of frames up to there
	if f.Truncated {
		frames = append(frames, marker("[truncated]", view.NoTier))
	}
	if f.Process.Outside {
		return append(frames, marker("[outside]", view.NoTier)), nil
	} else if len(f.keys) == 0 {
		return append(frames, marker("[unknown]", view.NoTier)), nil
	}
	for _, key := range slices.Backward(f.keys) {
		l := m.locations[key]
		if kernel := marker("[kernel]", view.Kernel); l.Tier == store.Kernel && m.viewer >= 0 {
			if len(frames) == 0 || frames[len(frames)-1] != kernel {
				frames = append(frames, kernel)
			}
			continue
		}
		for i, frame := range slices.Backward(l.Frames) {
			if inlined := i < len(l.Frames)-1; m.Inline || !inlined {
				shown := view.TraceFrame{
					Method: frame.Method, Image: l.Image, Tier: l.Tier, File: frame.File, Line: frame.Line,
					Address: l.Address, BuildID: l.BuildID, Digest: l.Digest, Inlined: inlined,
				}
				if l.Function != nil && !inlined {
					shown.Offset = l.Function.Offset
				}
				if l.Function != nil && l.Function.Declarations != nil {
					shown.Symbol, shown.StartLine = l.Function.Declarations[i].Symbol, l.Function.Declarations[i].StartLine
				}
				frames = append(frames, shown)
				hints[len(frames)] = l.Hint
			}
		}
	}
	return frames, hints
}

// selected returns a sample's frames as the view has them, or nil if it is not in the view.
func (m *model) selected(f *fact) (frames []view.TraceFrame, hint string) {
	frames, hints := m.frames(f)
	for i, keep := range m.filters {
		if !keep(f, frames) {
			return nil, ""
		}
		if cut := m.cuts[i]; cut != nil {
			frames = frames[:cut(frames)]
		}
	}
	return frames, hints[len(frames)]
}

// cutAt adds a cut at the innermost frame that passes a test, which gets the frames up to there.
func (m *model) cutAt(required bool, test func(outer []view.TraceFrame, frame view.TraceFrame) bool) {
	find := func(frames []view.TraceFrame) int {
		for i, frame := range slices.Backward(frames) {
			if frame.Method != "[truncated]" && test(frames[:i], frame) {
				return i + 1
			}
		}
		return 0
	}
	if m.cuts == nil {
		m.cuts = map[int]func([]view.TraceFrame) int{}
	}
	m.cuts[len(m.filters)], m.inFunction = func(frames []view.TraceFrame) int { return cmp.Or(find(frames), len(frames)) }, false
	m.filters = append(m.filters, func(_ *fact, frames []view.TraceFrame) bool { return !required || find(frames) > 0 })
}

func classOf(f view.TraceFrame) owncode.Class {
	return owncode.Classify(owncode.Frame{Image: f.Image, Method: f.Method, File: f.File, Tier: f.Tier})
}

func physicalOf(frames []view.TraceFrame) view.TraceFrame {
	for frames[len(frames)-1].Inlined {
		frames = frames[:len(frames)-1]
	}
	return frames[len(frames)-1]
}

// narrow applies one random filter to both the model and v.
func (m *model) narrow(v view.View) view.View {
	keep := func(test func(f *fact, leaf view.TraceFrame) bool) {
		m.filters = append(m.filters, func(f *fact, frames []view.TraceFrame) bool { return test(f, frames[len(frames)-1]) })
	}
	during := func(from, to int64) {
		m.from, m.to = max(m.from, from), min(m.to, to)
		keep(func(f *fact, _ view.TraceFrame) bool {
			return !f.folded && from <= unixNano(f.Time) && unixNano(f.Time) < to
		})
	}
	example := pick(m.world, m.facts...)
	frames, _ := m.frames(&example)
	leaf := frames[len(frames)-1]
	switch m.IntN(19) {
	case 13:
		offset := cmp.Or(physicalOf(frames).Offset, calledOffset)
		m.filters = append(m.filters, func(_ *fact, frames []view.TraceFrame) bool { return physicalOf(frames).Offset == offset })
		m.inFunction = m.inFunction || offset == calledOffset
		return v.Function(offset)
	case 14:
		m.filters = append(m.filters, func(_ *fact, frames []view.TraceFrame) bool {
			return slices.ContainsFunc(frames, func(f view.TraceFrame) bool { return f.Offset == 32 })
		})
		return v.UnderFunction(32)
	case 15, 16:
		name := pick(m.world, frames...).Method
		m.cutAt(true, func(_ []view.TraceFrame, f view.TraceFrame) bool { return f.Method == name })
		return v.From(is(name))
	case 17, 18:
		m.cutAt(false, func(outer []view.TraceFrame, f view.TraceFrame) bool {
			return classOf(f).IsOwn(slices.ContainsFunc(outer, func(f view.TraceFrame) bool { return classOf(f).InRuntime }))
		})
		return v.Own()
	case 0:
		pid, back := example.Process.PID, m.back(example.Process)
		keep(func(f *fact, _ view.TraceFrame) bool { return f.Process.PID == pid && m.back(f.Process) == back })
		return v.Process(pid, back)
	case 1:
		keep(func(f *fact, _ view.TraceFrame) bool { return f.Process.Name == example.Process.Name })
		return v.Program(is(example.Process.Name))
	case 2:
		keep(func(f *fact, _ view.TraceFrame) bool { return !f.folded && f.TID == example.TID })
		return v.Thread(example.TID)
	case 3:
		keep(func(f *fact, _ view.TraceFrame) bool { return f.Labels[label.Thread] == example.Labels[label.Thread] })
		return v.ThreadName(is(example.Labels[label.Thread]))
	case 4:
		keep(func(f *fact, _ view.TraceFrame) bool {
			return strings.HasPrefix(f.Labels[label.Cgroup], example.Labels[label.Cgroup])
		})
		return v.Cgroup(func(path string) bool { return strings.HasPrefix(path, example.Labels[label.Cgroup]) })
	case 5:
		keep(func(f *fact, _ view.TraceFrame) bool { return !f.folded && f.CPU == example.CPU })
		return v.CPU(example.CPU)
	case 6:
		keep(func(_ *fact, l view.TraceFrame) bool { return l.Image == leaf.Image })
		return v.ImagePath(is(leaf.Image))
	case 7:
		keep(func(_ *fact, l view.TraceFrame) bool { return path.Base(l.Image) == path.Base(leaf.Image) })
		return v.ImageBase(is(path.Base(leaf.Image)))
	case 8:
		keep(func(_ *fact, l view.TraceFrame) bool { return l.Method == leaf.Method })
		return v.Method(is(leaf.Method))
	case 9:
		keep(func(_ *fact, l view.TraceFrame) bool { return l.Tier == leaf.Tier })
		return v.Tier(leaf.Tier)
	case 10:
		name := pick(m.world, frames...).Method
		m.filters = append(m.filters, func(_ *fact, frames []view.TraceFrame) bool {
			return slices.ContainsFunc(frames, func(f view.TraceFrame) bool { return f.Method == name })
		})
		return v.Under(is(name))
	case 11:
		during(unixNano(example.Time), 1<<62)
		return v.Last(time.Duration(m.End - example.Time))
	default:
		from := unixNano(example.Time) / 1e9
		to := from + m.Int64N(6)
		during(from*1e9, to*1e9)
		return v.Between(from, to)
	}
}

func unixNano(t store.Time) int64 { return int64(t) + wallOffset }

func (m *model) answers() answers {
	a := answers{}
	a.add(view.Weight{}, "all")
	historyFrom, counted := m.Since, make(map[*store.Process]bool)
	for _, f := range m.facts {
		if !m.sees(f.Process) {
			continue
		}
		if f.folded {
			historyFrom = max(historyFrom, f.Time+1)
		}
		frames, hint := m.selected(&f)
		if frames == nil {
			continue
		}
		if !counted[f.Process] {
			counted[f.Process] = true
			a.count(1, "processes of", f.Process.Name)
		}
		m.addTask(a, f, frames)
		addStack(a, view.Weight{Samples: f.Count, Value: f.Value}, frames)
		m.addFunctions(a, view.Weight{Samples: f.Count, Value: f.Value}, frames)
		for _, text := range []string{hint, f.Process.Hint} {
			if text != "" {
				a.count(f.Count, "hint", text)
			}
		}
	}
	a.add(view.Weight{}, "history from", unixNano(historyFrom))
	for t := max(m.from, unixNano(historyFrom)); t < min(m.to, unixNano(m.End)); t = (t/1e9 + 1) * 1e9 {
		a.add(view.Weight{}, "second", t/1e9)
	}
	return a
}

func (m *model) addTask(a answers, f fact, frames []view.TraceFrame) {
	w, p := view.Weight{Samples: f.Count, Value: f.Value}, f.Process
	a.add(w, "all")
	a.add(w, "process", p.PID, m.back(p), p.Name, p.Cmdline)
	a.add(w, "program", p.Name)
	a.add(w, "cgroup", f.Labels[label.Cgroup])
	if f.folded {
		f.TID = 0
		a.count(f.Count, "folded")
		a.add(w, "thread", 0, 0, true)
		a.add(w, "cpu", -1)
		a.add(w, "second", 0)
	} else {
		a.add(w, "thread", p.PID, f.TID, false)
		a.add(w, "cpu", f.CPU)
		a.add(w, "second", unixNano(f.Time)/1e9)
	}
	a.add(w, "trace", p.PID, f.TID, p.Name, f.Labels[label.Thread], f.Labels[label.Cgroup], frames)
}

func (m *model) addFunctions(a answers, w view.Weight, frames []view.TraceFrame) {
	physical := physicalOf(frames)
	a.add(w, "function", physical.Image, physical.Offset, physical.Method, signatureOf(physical.Method, physical.Offset))
	once := make(map[[3]string]bool)
	for i, frame := range frames {
		if frame.Offset != calledOffset || m.inFunction && frame.Image != physical.Image {
			continue
		}
		for table, next := range map[string]int{"function caller": i - 1, "function callee": i + 1} {
			if next < 0 || next == len(frames) {
				continue
			}
			other := frames[next]
			if other.Method == "[unknown]" && other.Offset != 0 {
				other.Method = fmt.Sprintf("%#x", other.Offset)
			}
			once[[3]string{table, other.Image, other.Method}] = true
		}
	}
	for row := range once {
		a.add(w, row[0], row[1], row[2])
	}
}

func addStack(a answers, w view.Weight, frames []view.TraceFrame) {
	leaf, physical := frames[len(frames)-1], ""
	var stack []view.Frame
	once := make(map[[3]string]bool)
	for i, frame := range frames {
		stack = append(stack, view.Frame{Method: frame.Method, Image: frame.Image, Tier: frame.Tier})
		if !frame.Inlined {
			physical = frame.Method
		}
		if frame.Method == "[truncated]" {
			a.count(w.Samples, "truncated")
		} else {
			once[[3]string{"total", frame.Image, frame.Method}] = true
			a.add(view.Weight{}, "method", frame.Image, frame.Method)
		}
		if i > 0 && frame.Method == "f1" {
			once[[3]string{"caller", frames[i-1].Image, frames[i-1].Method}] = true
		}
		if i > 0 && frames[i-1].Method == "f1" {
			once[[3]string{"callee", frame.Image, frame.Method}] = true
		}
	}
	for row := range once {
		a.add(w, row[0], row[1], row[2])
	}
	if leaf.Method == "[unknown]" || leaf.Method == "[ambiguous]" {
		a.count(w.Samples, strings.Trim(leaf.Method, "[]"))
	}
	a.add(w, "stack", stack)
	a.add(w, "method", leaf.Image, leaf.Method)
	a.add(w, "image", leaf.Image)
	a.add(w, "tier", leaf.Tier)
	a.add(w, "line", leaf.File, leaf.Line, leaf.Method)
	if physical == view.KernelName { // hidden
		physical = view.OtherName
	}
	a.add(w, "address", leaf.Address, physical)
}
