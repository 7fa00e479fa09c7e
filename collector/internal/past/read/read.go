// Package read answers from the past's files. It needs no daemon, and may run beside the one that writes them.
package read

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/proffs/proffs/collector/internal/past/file"
)

// Past is safe for concurrent use.
type Past struct {
	disk file.Disk

	loading    sync.Mutex // one load at a time keeps to the memory
	mu         sync.Mutex // guards unreadable
	unreadable map[file.Name]error
}

// New does no I/O. The directory need not exist.
func New(disk file.Disk) *Past {
	return &Past{disk: steadyDisk{disk}, unreadable: map[file.Name]error{}}
}

// Counter is a series under the name that users see.
type Counter struct {
	Name   string // NAME, or NAME~N for the Nth event before its latest
	Series file.Series
}

// Counters lists the series by name.
func (p *Past) Counters() ([]Counter, error) {
	all, err := file.ListSeries(p.disk)
	if err != nil {
		return nil, err
	}
	var counters []Counter
	for len(all) > 0 {
		name := all[0].Counter()
		same := slices.DeleteFunc(slices.Clone(all), func(s file.Series) bool { return s.Counter() != name })
		all = slices.DeleteFunc(all, func(s file.Series) bool { return s.Counter() == name })
		if err := p.sortLatestFirst(same); err != nil {
			return nil, err
		}
		for back, series := range same {
			counters = append(counters, Counter{name, series})
			if back > 0 {
				counters[len(counters)-1].Name = fmt.Sprintf("%s~%d", name, back)
			}
		}
	}
	return counters, nil
}

func (p *Past) sortLatestFirst(all []file.Series) error {
	if len(all) == 1 {
		return nil
	}
	ends, reader := map[file.Series]int64{}, &file.Reader{Disk: p.disk}
	for _, series := range all {
		groups, err := file.List(p.disk, series, false)
		if err != nil {
			return err
		}
		if len(groups) > 0 {
			if o, err := reader.Open(groups[len(groups)-1].Coarsest().Name); err == nil {
				ends[series] = int64(o.Unix(o.Period).To)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b file.Series) int { return cmp.Compare(ends[b], ends[a]) })
	return nil
}

// maxUnreadable bounds the damage that is remembered.
const maxUnreadable = 1024

// remember keeps what a load has found, for Status, which reads no more than heads.
func (p *Past) remember(name file.Name, why error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if why == nil {
		delete(p.unreadable, name)
	} else if len(p.unreadable) < maxUnreadable {
		p.unreadable[name] = why
	}
}

// again repeats an attempt for as long as the writer removes files from under it.
func again[T any](attempt func() (T, error)) (result T, err error) {
	const attempts = 20
	for range attempts {
		if result, err = attempt(); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return result, err
}
