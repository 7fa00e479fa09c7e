// Package file is the past on disk: the names of its files, and their format. That is promised for good, and is described in
// docs/past-format.md.
//
// A series is the samples of one counter's name and event. It is cut into numbered parts. A part begins as a journal, which is
// appended to, and ends as files that never change: one by the second, one by the minute, and one by the hour that it shares with
// its neighbours. Any of those holds all its samples, so a reader takes each number from just one, and the finer can be removed.
package file

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Level is how finely a file keeps time.
type Level uint8

// The levels.
const (
	Journal Level = iota
	Seconds
	Minutes
	Hours
)

var levelNames = []string{"journal", "seconds", "minutes", "hours"}

// Step returns the time that a level's rows add up.
func (l Level) Step() time.Duration {
	return [...]time.Duration{time.Second, time.Second, time.Minute, time.Hour}[l]
}

// Series names a directory.
type Series string

// SeriesOf returns the series of a counter's name and event.
func SeriesOf(counter, event string) Series {
	return Series(fmt.Sprintf("%s.%08x", counter, crc32.ChecksumIEEE([]byte(event))))
}

// Counter returns the counter's name.
func (s Series) Counter() string { return strings.TrimSuffix(string(s), path.Ext(string(s))) }

// ListSeries returns them in the order of their names. A past that does not exist has none.
func ListSeries(disk Disk) ([]Series, error) {
	entries, err := disk.List(".", false)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Series
	for _, e := range entries {
		if e.IsDir && len(path.Ext(e.Name)) == len(".01234567") {
			all = append(all, Series(e.Name))
		}
	}
	slices.Sort(all)
	return all, err
}

// Name is all that a file's path says of it.
type Name struct {
	Series      Series
	First, Last uint64 // the numbers of its parts
	From, To    int64  // the Unix seconds that bound its samples and runs, To excluded; a journal's are both its start
	Level       Level
}

// Path is relative to the past's directory.
func (n Name) Path() string {
	return fmt.Sprintf("%s/%d-%d_%d_%d.%s", n.Series, n.First, n.Last, n.From, n.To, levelNames[n.Level])
}

func parseName(series Series, base string) (Name, bool) {
	stem, extension, _ := strings.Cut(base, ".")
	first, rest, _ := strings.Cut(stem, "-")
	last, rest, _ := strings.Cut(rest, "_")
	from, to, _ := strings.Cut(rest, "_")
	level := slices.Index(levelNames, extension)
	n := Name{Series: series, Level: Level(level)}
	var errs [4]error
	n.First, errs[0] = strconv.ParseUint(first, 10, 63)
	n.Last, errs[1] = strconv.ParseUint(last, 10, 63)
	n.From, errs[2] = strconv.ParseInt(from, 10, 34) // in nanoseconds, that still fits 64 bits
	n.To, errs[3] = strconv.ParseInt(to, 10, 34)
	valid := level >= 0 && errors.Join(errs[:]...) == nil && n.From <= n.To && (n.First == n.Last || n.First < n.Last && n.Level == Hours)
	return n, valid && path.Base(n.Path()) == base
}

// File is a file that has been listed.
type File struct {
	Name
	Size int64 // in whole blocks, if asked for
}

// Part is the files of one number, apart from that by the hour. Any may be nil.
type Part struct {
	Number                    uint64
	Journal, Seconds, Minutes *File
}

// Finest returns the file with the most detail. A journal counts only until its part has been closed.
func (p *Part) Finest() *File { return cmp.Or(p.Seconds, p.Minutes, p.Journal) }

// Coarsest returns the file with the least.
func (p *Part) Coarsest() *File { return cmp.Or(p.Minutes, p.Seconds, p.Journal) }

// Group is a file by the hour with what is left of its parts, or one part that no such file has yet.
type Group struct {
	Hours *File
	Parts []Part
}

// HasAllParts reports whether the parts hold all the group's samples.
func (g *Group) HasAllParts() bool {
	return g.Hours == nil || uint64(len(g.Parts)) == g.Hours.Last-g.Hours.First+1
}

// Coarsest returns the one file that has all the group's samples.
func (g *Group) Coarsest() *File {
	if g.Hours != nil {
		return g.Hours
	}
	return g.Parts[0].Coarsest()
}

// Files yields all of them, the finest first.
func (g *Group) Files(yield func(*File) bool) {
	for _, p := range g.Parts {
		for _, f := range [...]*File{p.Journal, p.Seconds, p.Minutes} {
			if f != nil && !yield(f) {
				return
			}
		}
	}
	if g.Hours != nil {
		yield(g.Hours)
	}
}

const blockBytes = 4096

// List returns the groups of a series, by number.
func List(disk Disk, series Series, sizes bool) ([]Group, error) {
	entries, err := disk.List(string(series), sizes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := make([]File, 0, len(entries))
	for _, e := range entries {
		if name, ok := parseName(series, e.Name); ok && !e.IsDir {
			files = append(files, File{name, (e.Size + blockBytes - 1) / blockBytes * blockBytes})
		}
	}
	slices.SortFunc(files, func(a, b File) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Level, a.Level), cmp.Compare(b.Last, a.Last))
	})
	var groups []Group
	for i := range files {
		f := &files[i]
		if len(groups) == 0 || groups[len(groups)-1].Coarsest().Last < f.First {
			groups = append(groups, Group{})
		}
		groups[len(groups)-1].add(f)
	}
	return groups, nil
}

func (g *Group) add(f *File) {
	if f.Level == Hours {
		g.Hours = cmp.Or(g.Hours, f) // a second one would count samples twice
		return
	}
	if len(g.Parts) == 0 || g.Parts[len(g.Parts)-1].Number != f.First {
		g.Parts = append(g.Parts, Part{Number: f.First})
	}
	p := &g.Parts[len(g.Parts)-1]
	*[...]**File{&p.Journal, &p.Seconds, &p.Minutes}[f.Level] = f
}
