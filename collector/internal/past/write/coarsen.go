package write

import (
	"errors"
	"time"

	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/store"
)

// The memory that a coarse file's tables may take. So a read of a quarter of an hour is quick by the minute, and one of a week by
// the hour.
const (
	minuteBytes         = 768 << 10 // for each minute of a part
	minMinutesBytes     = 128 << 10
	minuteActivityBytes = 64 << 10 // likewise
	hourBytes           = 768 << 10
	hourActivityBytes   = 128 << 10
)

func (u *upkeep) readSamples(f *file.File) (o *file.Opened, samples *store.Tables, err error) {
	if o, err = u.reader.Open(f.Name); err == nil {
		samples, err = o.Samples()
	}
	return o, samples, err
}

// closeJournal turns a journal that no writer has open into a file by the second.
func (u *upkeep) closeJournal(f *file.File) error {
	o, samples, err := u.readSamples(f)
	if err != nil {
		return err
	}
	if o.Daemon != u.Daemon {
		if err := file.NoteCrash(u.Disk, o.Head); err != nil {
			return err
		}
	}
	return u.write(*o.Head, f.Name, file.Seconds, samples, nil)
}

func (u *upkeep) write(head file.Head, parts file.Name, level file.Level, samples, activity *store.Tables) error {
	data, err := file.Encode(head, samples, activity)
	if err != nil {
		return err
	}
	return file.Write(u.Disk, head.Name(parts.Series, parts.First, parts.Last, level).Path(), data)
}

func (u *upkeep) makeMinutes(f *file.File) error {
	o, samples, err := u.readSamples(f)
	if err != nil {
		return err
	}
	head, minutes := *o.Head, time.Duration(o.Period.To-o.Period.From).Minutes()
	byMinute, folded := merge.Fold(samples, head.Stepper(time.Minute), min(max(int(minutes*minuteBytes), minMinutesBytes), merge.Size(samples)))
	head.Folded = folded
	activity := merge.New()
	copyActivity(activity, samples, head.Stepper(time.Second))
	activity, _ = merge.Fold(&activity.Tables, head.Stepper(time.Second), int(minutes*minuteActivityBytes))
	return u.write(head, f.Name, file.Minutes, &byMinute.Tables, &activity.Tables)
}

func copyActivity(into *merge.Merger, from *store.Tables, step func(store.Time) store.Time) {
	source, stack := into.From(from), into.OtherStack()
	for row := range from.History.From(0) {
		into.Add(source.Activity(row, step(row.Time), stack))
	}
}

// hour is a file by the hour in the making.
type hour struct {
	head              *file.Head
	samples, activity *merge.Merger
}

// makeHours makes one file of the first of some parts, and of as many of the next as have its clock. A part that is damaged is
// left out, and so becomes a gap. It returns the number of parts that it has dealt with.
func (u *upkeep) makeHours(parts []file.Part) (n int, err error) {
	h := hour{samples: merge.New(), activity: merge.New()}
	for ; n < len(parts); n++ {
		o, samples, activity, err := u.readPart(parts[n].Minutes)
		if file.IsUnreadable(err) && parts[n].Seconds != nil {
			o, samples, activity, err = u.readPart(parts[n].Seconds)
		}
		if file.IsDamaged(err) {
			continue
		} else if file.IsUnreadable(err) && h.head != nil { // it may be read some day, so no file may claim its number
			break
		} else if err != nil {
			return n + 1, err
		}
		if h.head != nil && !h.head.SameClock(o.Head) {
			break
		}
		h.add(o.Head, samples, activity, u.Limits)
	}
	if h.head == nil {
		return n, errNothingLeft
	}
	h.fold(hourBytes)
	h.activity, _ = merge.Fold(&h.activity.Tables, h.head.Stepper(time.Minute), hourActivityBytes)
	name := parts[0].Finest().Name
	name.Last = parts[n-1].Number
	return n, u.write(*h.head, name, file.Hours, &h.samples.Tables, &h.activity.Tables)
}

var errNothingLeft = errors.New("all these parts are damaged")

func (u *upkeep) readPart(f *file.File) (o *file.Opened, samples, activity *store.Tables, err error) {
	if f == nil {
		return nil, nil, nil, file.ErrDamaged
	}
	o, samples, err = u.readSamples(f)
	if activity = samples; err == nil && f.Level == file.Minutes {
		activity, err = o.Activity()
	}
	return o, samples, activity, err
}

func (h *hour) add(head *file.Head, samples, activity *store.Tables, limits Limits) {
	if h.head == nil {
		h.head = head
	} else {
		h.head.Add(head.Progress)
		h.head.Folded = h.head.Folded || head.Folded
	}
	source, step := h.samples.From(samples), h.head.Stepper(time.Hour)
	for row := range samples.History.From(0) {
		h.samples.Add(source.Row(row, step(row.Time)))
	}
	copyActivity(h.activity, activity, h.head.Stepper(time.Minute))
	size, limit := merge.Size(&h.samples.Tables), max(limits.partBytes(), 2*hourBytes)
	if size > limit || size > hourBytes && merge.FoldBytes(&h.samples.Tables) > limits.UpkeepBytes() {
		h.fold(min(size, limit) / 2)
	} else if merge.Size(&h.activity.Tables) > limit {
		h.activity, _ = merge.Fold(&h.activity.Tables, h.head.Stepper(time.Minute), limit/2)
	}
}

func (h *hour) fold(target int) {
	var folded bool
	h.samples, folded = h.samples.Fold(h.head.Stepper(time.Hour), target)
	h.head.Folded = h.head.Folded || folded
}
