package perfmap

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/proffs/proffs/jit/internal/code"
	"github.com/proffs/proffs/jit/internal/codemap"
	"github.com/proffs/proffs/jit/internal/procfile"
)

const (
	maxBacklog  = 512 << 20
	maxLine     = 1 << 20
	maxBadLines = 1000     // a file is given up when it has this many more bad lines than good ones
	checkedEnds = 16 << 10 // bytes at each end of what has been read, compared to notice a rewrite
)

// follower reads a map as it grows, and starts again when it is rewritten or replaced.
type follower struct {
	file     *procfile.File
	last     procfile.Snapshot // the latest fstat; everything in the file then is read, or is in batch
	replaced bool              // file is not the one that last describes
	offset   int64             // of the first line not yet read
	sum      uint32            // of the bytes before offset
	batch    batch
	// buffered means that the file ends within a line, so its writer buffers its output. Lines still to come may then
	// be as old as its last write, and flushed is a lower bound on the time of that.
	buffered  bool
	flushed   code.Time
	good, bad int
}

// batch is the lines that appeared between two fstats, and the bounds of their times.
type batch struct {
	end              int64
	earliest, latest code.Time
	lastEarliest     code.Time // a closer bound for the line that ends the file
	late             bool      // the lines may concern samples that are named already
}

func (f *follower) switchTo(file *procfile.File) {
	if f.file != nil {
		f.file.Close()
		f.replaced = true
	}
	f.file, f.offset, f.sum, f.batch = file, 0, 0, batch{}
}

func (f *follower) behind() bool {
	return f.batch.end > 0
}

// catchUp reads what is new, for a bounded time, and reports whether that may rename samples.
func (f *follower) catchUp(c *codemap.Map, exited bool) (late bool, err error) {
	deadline := procfile.Deadline(exited)
	for polled := false; !polled; {
		if !f.behind() {
			if err := f.poll(c, exited); err != nil {
				return false, err
			}
			polled = true
		}
		late = late || f.batch.late
		if err := f.read(c, deadline, exited && polled); err != nil {
			return false, err
		}
		if f.behind() {
			if exited {
				c.AddProblem(fmt.Errorf("the end of %s was not read: it took too long", f.file.Path))
			}
			f.batch.late = true
			c.SetProgress(f.batch.earliest, f.batch.earliest)
			return late, nil
		}
	}
	if f.buffered && !exited {
		c.SetProgress(f.flushed, codemap.Never)
	} else {
		c.SetProgress(codemap.Never, codemap.Never)
	}
	return late, nil
}

// poll makes a batch of what has been written since the last fstat.
func (f *follower) poll(c *codemap.Map, exited bool) error {
	now, err := f.file.Snapshot()
	if err != nil {
		return err
	}
	last, replaced, lag := f.last, f.replaced, procfile.TimestampLag()
	f.last, f.replaced, f.batch = now, false, batch{}
	if last.After == 0 || replaced {
		if err := f.file.CheckFresh(now); err != nil {
			// Some runtimes append to what they find, so only what is there now is skipped.
			c.AddProblem(err)
			f.offset = now.Size
			return f.saveChecksum()
		}
	}
	// A write in the same kernel tick as the one before may leave the ctime as it was.
	same := !replaced && now.Size == last.Size && now.RawCtime == last.RawCtime
	if same && last.Changed+lag < last.Before && !exited {
		return nil
	}
	rewritten := replaced
	if sum, err := f.checksum(); errors.Is(err, io.EOF) || err == nil && sum != f.sum {
		f.offset, f.sum, f.buffered, rewritten = 0, 0, false, true
	} else if err != nil {
		return err
	}
	if now.Size <= f.offset || same && !rewritten && !exited {
		return nil
	}
	if err := f.file.CheckBacklog(now.Size-f.offset, maxBacklog); err != nil {
		return err
	}
	c.Begin()

	f.batch = batch{end: now.Size, earliest: last.Before, latest: now.After}
	switch {
	case f.good == 0: // nothing shows yet how promptly this runtime writes, and some write only at exit
		f.batch.earliest, f.batch.late = 0, true
	case f.buffered:
		f.batch.earliest, f.batch.late = f.flushed, true
	}
	f.batch.lastEarliest, f.flushed = f.batch.earliest, last.Before

	const clockStep = code.Time(time.Millisecond)
	drift := now.WallOffset - last.WallOffset
	clockSteady := last.After == 0 || -clockStep < drift && drift < clockStep
	if clockSteady && now.Changed+lag > last.Before && now.Changed <= now.After {
		f.batch.latest = min(now.After, now.Changed+lag)
		// The mtime is that of the last write, which ended the last line.
		if now.Written == now.Changed && f.file.NoWriteInFlight(now) {
			f.flushed = max(f.flushed, now.Written)
			if !f.batch.late && !rewritten {
				f.batch.lastEarliest = f.flushed
			}
		}
	}
	return nil
}

// read adds the lines of the batch until the deadline. A last line with no newline waits, unless the file is complete.
func (f *follower) read(c *codemap.Map, deadline time.Time, complete bool) error {
	if !f.behind() {
		return nil
	}
	buffer := make([]byte, min(f.batch.end-f.offset, maxLine))
	for f.behind() && time.Now().Before(deadline) {
		text := buffer[:min(f.batch.end-f.offset, maxLine)]
		if _, err := f.file.ReadAt(text, f.offset); errors.Is(err, io.EOF) {
			// It is being rewritten. The next poll starts again, with this batch's lower bound.
			f.last.Before, f.replaced, f.offset, f.batch.end = f.batch.earliest, true, 0, 0
			break
		} else if err != nil {
			return fmt.Errorf("cannot read %s: %w", f.file.Path, err)
		}
		final := f.offset+int64(len(text)) == f.batch.end
		if !final || !complete {
			text = text[:bytes.LastIndexByte(text, '\n')+1]
		}
		if len(text) == 0 && !final {
			return fmt.Errorf("ignored %s: it is not a perf map, as a line is longer than %d KiB", f.file.Path, maxLine>>10)
		}
		for line := range bytes.Lines(text) {
			f.offset += int64(len(line))
			if err := f.add(c, line); err != nil {
				return fmt.Errorf("ignored %s: %w", f.file.Path, err)
			}
		}
		if final {
			f.buffered, f.batch.end = f.offset < f.batch.end, 0
		}
	}
	return f.saveChecksum()
}

func (f *follower) add(c *codemap.Map, line []byte) error {
	e, ok := parseLine(line)
	if !ok {
		if len(bytes.Trim(line, blanks)) == 0 {
			return nil
		}
		if f.bad++; f.bad == 1 {
			c.AddProblem(fmt.Errorf("skipped lines of %s that are not ADDRESS SIZE NAME, the first at byte %d",
				f.file.Path, f.offset-int64(len(line))))
		}
		if f.bad > f.good+maxBadLines {
			return errors.New("it is not a perf map, as most of its lines are not ADDRESS SIZE NAME")
		}
		return nil
	}
	f.good++
	if e.start == e.end || c.HasExactly(e.start, e.end, e.symbol) {
		return nil
	}
	earliest := f.batch.earliest
	if f.offset == f.batch.end {
		earliest = f.batch.lastEarliest
	}
	return c.Add(code.Loaded, &codemap.Region{
		Start: e.start, End: e.end, Earliest: earliest, Latest: f.batch.latest, Value: codemap.Code{Symbol: e.symbol},
	})
}

// saveChecksum sums what has been read, so that a later poll can tell whether the file still begins with it.
func (f *follower) saveChecksum() (err error) {
	if f.sum, err = f.checksum(); errors.Is(err, io.EOF) {
		f.replaced, f.offset, f.batch.end = true, 0, 0
		return nil
	}
	return err
}

// checksum covers both ends of the bytes before offset. It fails with io.EOF if the file no longer has them.
func (f *follower) checksum() (sum uint32, err error) {
	buffer := make([]byte, min(f.offset, checkedEnds))
	for _, at := range []int64{0, f.offset - int64(len(buffer))} {
		if _, err := f.file.ReadAt(buffer, at); err != nil {
			return 0, fmt.Errorf("cannot read %s: %w", f.file.Path, err)
		}
		sum = crc32.Update(sum, crc32.IEEETable, buffer)
	}
	return sum, nil
}
