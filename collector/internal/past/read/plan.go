package read

import (
	"maps"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// Window is what a load asks for.
type Window struct {
	store.Period      // in Unix nanoseconds; file.Everything has both ends open
	ActivityOnly bool // no stacks, threads or CPUs
	ByTime       bool // the rows keep their times
}

// planner chooses one file for each part in a window.
type planner struct {
	Window
	reader     file.Reader
	opened     map[file.Name]*file.Opened
	unreadable map[file.Name]error
}

func newPlanner(disk file.Disk, w Window) *planner {
	return &planner{w, file.Reader{Disk: disk}, map[file.Name]*file.Opened{}, map[file.Name]error{}}
}

// plan is the files to read, and those that leave a gap since they cannot be.
type plan struct {
	files []*file.Opened
	gaps  []*file.File
	bytes int

	reduced bool       // finer files are kept than some of these
	latest  *file.Head // of the series, if there are no files to read
}

// plan lists a series, and chooses. The list may be long, so it is not kept.
func (p *planner) plan(series file.Series, budget int) (*plan, error) {
	groups, err := file.List(p.reader.Disk, series, false)
	if err != nil {
		return nil, err
	}
	chosen, err := p.choose(groups, budget)
	if err != nil {
		return nil, err
	}
	read := map[file.Name]bool{}
	for _, o := range chosen.files {
		read[o.Name] = true
	}
	for _, g := range groups {
		chosen.reduced = chosen.reduced || g.Hours != nil && read[g.Hours.Name] && g.HasAllParts()
		for _, part := range g.Parts {
			chosen.reduced = chosen.reduced || part.Minutes != nil && read[part.Minutes.Name] && part.Seconds != nil
		}
	}
	maps.DeleteFunc(p.opened, func(name file.Name, _ *file.Opened) bool { return !read[name] })
	for i := len(groups) - 1; i >= 0 && len(chosen.files) == 0 && chosen.latest == nil; i-- {
		if o, err := p.reader.Open(groups[i].Coarsest().Name); err == nil {
			chosen.latest = o.Head
		} else if !file.IsUnreadable(err) {
			return nil, err
		}
	}
	return chosen, nil
}

// choose returns the finest plan whose tables take at most so many bytes, or else the coarsest.
func (p *planner) choose(groups []file.Group, budget int) (*plan, error) {
	level := file.Seconds
	if p.ActivityOnly { // its files by the minute have every second
		level = file.Minutes
	}
	for ; ; level++ {
		made := new(plan)
		for i := 0; i < len(groups) && (made.bytes <= budget || level == file.Hours); i++ {
			if err := p.addGroup(made, &groups[i], level); err != nil {
				return nil, err
			}
		}
		if made.bytes <= budget || level == file.Hours {
			return made, nil
		}
	}
}

func (p *planner) addGroup(to *plan, g *file.Group, level file.Level) error {
	if !p.mayOverlap(g.Coarsest()) {
		return nil
	}
	if g.Hours != nil && (!g.HasAllParts() || level == file.Hours && !p.cuts(g.Hours)) {
		if added, err := p.add(to, g.Hours); added || err != nil {
			return err
		}
	}
	var finer plan
	for i := range g.Parts {
		if err := p.addPart(&finer, &g.Parts[i], level); err != nil {
			return err
		}
	}
	if len(finer.gaps) > 0 || !g.HasAllParts() {
		if added, err := p.add(to, g.Hours); added || err != nil {
			return err
		} else if !g.HasAllParts() {
			finer.gaps = append(finer.gaps, g.Hours)
		}
	}
	to.files, to.gaps, to.bytes = append(to.files, finer.files...), append(to.gaps, finer.gaps...), to.bytes+finer.bytes
	return nil
}

func (p *planner) addPart(to *plan, part *file.Part, level file.Level) error {
	if !p.mayOverlap(part.Finest()) {
		return nil
	}
	choices := [...]*file.File{part.Finest(), part.Minutes}
	if part.Minutes != nil && level >= file.Minutes && !p.cuts(part.Minutes) {
		choices = [...]*file.File{part.Minutes, part.Finest()}
	}
	for _, f := range choices {
		if added, err := p.add(to, f); added || err != nil {
			return err
		}
	}
	to.gaps = append(to.gaps, part.Finest())
	return nil
}

// add returns false if the file is nil or unreadable.
func (p *planner) add(to *plan, f *file.File) (bool, error) {
	if f == nil || p.unreadable[f.Name] != nil {
		return false, nil
	}
	o := p.opened[f.Name]
	if o == nil {
		var err error
		if o, err = p.reader.Open(f.Name); file.IsUnreadable(err) {
			p.unreadable[f.Name] = err
			return false, nil
		} else if err != nil {
			return false, err
		}
		p.opened[f.Name] = o
	}
	if o.Unix(o.Period).Overlap(p.Period) != (store.Period{}) {
		if to.files = append(to.files, o); p.ActivityOnly && o.Level > file.Seconds {
			to.bytes += o.ActivityBytes
		} else {
			to.bytes += o.SampleBytes
		}
	}
	return true, nil
}

func periodOf(f *file.File) store.Period {
	const second = store.Time(time.Second)
	return store.Period{From: store.Time(f.From) * second, To: store.Time(f.To) * second}
}

func (p *planner) mayOverlap(f *file.File) bool {
	period := periodOf(f)
	if f.Level == file.Journal { // samples that waited for their names may be from before its start
		period = store.Period{From: period.From - store.Time(5*time.Minute), To: file.Everything.To}
	}
	return period.Overlap(p.Period) != store.Period{}
}

// stepOf returns that of the rows that the window needs from a file.
func (p *planner) stepOf(level file.Level) time.Duration {
	if p.ActivityOnly && level > file.Seconds {
		level--
	}
	return level.Step()
}

// cuts reports whether an end of the window is within one of a file's steps.
func (p *planner) cuts(f *file.File) bool {
	period := periodOf(f)
	within := func(t store.Time) bool {
		return period.From < t && t < period.To && file.Floor(t, p.stepOf(f.Level)) != t
	}
	return within(p.From) || within(p.To)
}

// widen moves the ends of a period outwards to whole steps.
func widen(p store.Period, step time.Duration) store.Period {
	const day = store.Time(24 * time.Hour)
	if p.From > file.Everything.From+day {
		p.From = file.Floor(p.From, step)
	}
	if p.To < file.Everything.To-day {
		p.To = file.Floor(p.To+store.Time(step)-1, step)
	}
	return p
}
