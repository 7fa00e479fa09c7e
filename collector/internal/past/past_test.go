package past

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/proffs/proffs/collector/internal/merge"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/read"
	"github.com/proffs/proffs/collector/internal/past/write"
	"github.com/proffs/proffs/collector/internal/store"
)

const minute = 60 * second

func runTime(l *read.Loaded) (total store.Time) {
	for _, run := range l.Runs {
		total += run.To - run.From
	}
	return total
}

// Whatever the levels that are left and that a read can afford, it has exactly the samples of the time that it says it has taken.
func TestAnyWindowHasWhatItSaysItHas(t *testing.T) {
	for _, room := range []int64{1 << 30, 400 << 10, 150 << 10} {
		disk, work, limits := newSimDisk(), randomWorkload(3, 3, 8), defaultLimits
		limits.RetainBytes = room
		newDaemon(disk, "boot", hour, limits, work).run(t, 6*hour, 70*second)
		s, err := read.New(disk).Status()
		must(t, err)
		if s.From != int64((epoch+hour)/second) || s.Bytes > room || len(s.Gaps) > 0 || (s.SecondsFrom == s.From) != (room == 1<<30) || s.MinutesFrom > s.SecondsFrom {
			t.Fatalf("in %d bytes: %+v", room, s)
		}
		r, widened := rand.New(rand.NewPCG(1, 2)), 0
		for range 40 {
			from := hour + store.Time(r.IntN(5*3600))*second
			asked := inUnix(from, min(from+store.Time(1+r.IntN(1<<r.IntN(15)))*second, 7*hour))
			l := load(t, disk, asked, []int{roomy, 200 << 10}[r.IntN(2)])
			if l.Taken.From > asked.From || l.Taken.To < asked.To || runTime(l) != l.Taken.To-l.Taken.From {
				t.Fatalf("asked for %v, took %v, and ran in %v", asked, l.Taken, l.Runs)
			}
			if l.Taken != asked {
				widened++
			}
			key := bySecondAndStack
			if len(l.Coarse) > 0 {
				key = byHourAndMethod
			}
			wantTally(t, "a window", tallyOf(&l.Tables, key), tally{}.expect(work, store.Period{From: l.Taken.From - epoch, To: l.Taken.To - epoch}, epoch, key))
		}
		if (widened == 0) != (room == 1<<30) {
			t.Errorf("in %d bytes, %d windows were widened", room, widened)
		}
	}
}

func TestActivityKeepsItsSecondsAfterTheStacksHaveLostTheirs(t *testing.T) {
	disk, work := newSimDisk(), randomWorkload(3, 1, 8)
	newDaemon(disk, "boot", hour, defaultLimits, work).run(t, 2*hour, minute)
	for _, name := range disk.withLevel(".seconds") {
		must(t, disk.Remove(name))
	}
	l, err := read.New(disk).Load(series, read.Window{Period: inUnix(hour+7*second, 2*hour+9*second), ActivityOnly: true, ByTime: true}, roomy, nil)
	must(t, err)
	key := func(at store.Time, process string, _ []string) string { return bySecondAndStack(at, process, nil) }
	wantTally(t, "activity", tallyOf(&l.Tables, key), tally{}.expect(work, store.Period{From: hour + 7*second, To: 2*hour + 9*second}, epoch, key))
}

func TestALoadKeepsToItsMemory(t *testing.T) {
	const budget = 256 << 10
	disk, work := newSimDisk(), randomWorkload(4, 1, 3000)
	newDaemon(disk, "boot", hour, defaultLimits, work).run(t, 3*hour, 10*minute)
	l := load(t, disk, file.Everything, budget)
	want := tally{}.expect(work, store.Period{From: hour, To: 4 * hour}, epoch, bySecondAndStack)
	if size := merge.Size(&l.Tables); size > budget || !l.Folded || !l.Reduced || tallyOf(&l.Tables, bySecondAndStack).sum() != want.sum() {
		t.Errorf("%d bytes, folded %v, reduced %v, or the sum is wrong", size, l.Folded, l.Reduced)
	}
}

// count returns how often a method is in the stacks of the second hour.
func count(t *testing.T, disk file.Disk, budget int, method string) (n int) {
	for key := range tallyOf(&load(t, disk, inUnix(hour, 2*hour), budget).Tables, bySecondAndStack) {
		n += strings.Count(key+"<", method+"<")
	}
	return n
}

func TestLateNames(t *testing.T) {
	disk := newSimDisk()
	d := newDaemon(disk, "boot", hour, defaultLimits, randomWorkload(2, 1, 5))
	d.history = 2 * hour
	d.run(t, 70*minute, minute)
	d.recording.Rename(3, function("renamed"))
	d.recording.Replace(0, map[store.Key][]store.Span{4: {{From: 0, Key: 9, Location: function("replaced")}}})
	d.run(t, minute, minute)
	disk.cutPower(rand.New(rand.NewPCG(1, 1)))
	if len(disk.withLevel(".hours")) != 1 {
		t.Fatalf("got the files %v", disk.withLevel(".hours"))
	}
	for _, budget := range []int{roomy, 64 << 10} { // by the second, and by the hour
		if count(t, disk, budget, "f3")+count(t, disk, budget, "f4") > 0 || count(t, disk, budget, "renamed") == 0 || count(t, disk, budget, "replaced") == 0 {
			t.Errorf("in %d bytes, the past has the old names", budget)
		}
	}
}

func TestARoundTooLargeForOnePartIsSplitAndCanBeRenamed(t *testing.T) {
	disk, work, limits := newSimDisk(), randomWorkload(100, 1, 50), defaultLimits
	limits.Memory = 16 << 20
	d := newDaemon(disk, "boot", hour, limits, work)
	d.run(t, 5*minute, 5*minute)
	if parts := len(disk.withLevel(".seconds")); parts < 3 {
		t.Errorf("a round of over a megabyte is in %d parts of 256 KiB", parts)
	}
	l := load(t, disk, file.Everything, roomy)
	wantTally(t, "after one round", tallyOf(&l.Tables, bySecondAndStack), tally{}.expect(work, store.Period{From: hour, To: d.now}, epoch, bySecondAndStack))
	if ran := runTime(l); ran != 5*minute {
		t.Errorf("the counter ran for %v", ran)
	}
	before := count(t, disk, roomy, "f3")
	d.recording.Rename(3, function("renamed"))
	d.work = func(store.Time) []store.Sample { return nil }
	d.take(second, false)
	must(t, d.Flush(write.ForReader, d.now))
	if old, renamed := count(t, disk, roomy, "f3"), count(t, disk, roomy, "renamed"); before == 0 || old != 0 || renamed != before {
		t.Errorf("of %d, %d have the new name and %d the old", before, renamed, old)
	}
}

func TestAFullDiskCostsOnlyWhatMemoryCannotHold(t *testing.T) {
	for _, full := range []store.Time{5 * minute, 5 * hour} {
		disk, work, limits := newSimDisk(), randomWorkload(3, 1, 50), defaultLimits
		limits.Memory = 16 << 20
		d := newDaemon(disk, "boot", hour, limits, work)
		d.run(t, 10*minute, minute)
		disk.fault = func() error { return syscall.ENOSPC }
		for end := d.now + full; d.now < end; {
			if d.take(minute, false); !errors.Is(d.Flush(write.Routine, d.now), syscall.ENOSPC) || d.Unwritten() == 0 {
				t.Fatal("the failure is not reported")
			}
			_ = d.upkeep()
		}
		disk.fault = func() error { return nil }
		d.run(t, minute, minute)
		l := load(t, disk, file.Everything, roomy)
		want := tally{}
		for _, run := range l.Runs {
			want.expect(work, store.Period{From: run.From - epoch, To: run.To - epoch}, epoch, bySecondAndStack)
		}
		wantTally(t, "after the disk was full", tallyOf(&l.Tables, bySecondAndStack), want)
		if missing := uint64(3 * (d.now - hour - runTime(l)) / second); d.Unkept != missing || d.Unwritten() != 0 || (missing == 0) != (full < hour) {
			t.Errorf("%d samples are missing, and %d are said to be", missing, d.Unkept)
		}
	}
}

func TestDamageCostsItsOwnTime(t *testing.T) {
	disk, work := newSimDisk(), randomWorkload(1, 1, 5)
	newDaemon(disk, "boot", hour, defaultLimits, work).run(t, 3*hour, 10*minute)
	all := tally{}.expect(work, store.Period{From: hour, To: 4 * hour}, epoch, bySecondAndStack)
	past := read.New(disk)
	for i, name := range []string{disk.withLevel(".seconds")[2], disk.withLevel(".minutes")[2], disk.withLevel(".hours")[1]} {
		data := disk.now[name].data
		data[len(data)-9]++
		l, err := past.Load(series, read.Window{Period: file.Everything, ByTime: true}, roomy, nil)
		must(t, err)
		s, err := past.Status()
		must(t, err)
		if i < 2 { // a coarser file has its samples
			if tallyOf(&l.Tables, bySecondAndStack).sum() != all.sum() || len(l.Gaps)+len(s.Gaps) > 0 || len(s.Unreadable) != i+1 {
				t.Errorf("with %s damaged: %+v", name, s)
			}
			continue
		}
		want := tally{}.expect(work, store.Period{From: hour, To: 2 * hour}, epoch, bySecondAndStack)
		wantTally(t, "the rest", tallyOf(&l.Tables, bySecondAndStack), want.expect(work, store.Period{From: 150 * minute, To: 4 * hour}, epoch, bySecondAndStack))
		if gap := inUnix(2*hour, 150*minute); len(l.Gaps) != 1 || l.Gaps[0].Period != gap || !slices.Equal(s.Gaps, []store.Period{gap}) {
			t.Errorf("the gaps are %v and %v", l.Gaps, s.Gaps)
		}
	}
}

func TestAClockThatJumpsLosesNothing(t *testing.T) {
	disk, work, want := newSimDisk(), randomWorkload(1, 5, 5), tally{}
	for boot, jumps := range [][]store.Time{{0, -hour, 90 * minute}, {0, 10 * 365 * 24 * hour, 0}} {
		d := newDaemon(disk, string(rune('a'+boot)), hour, defaultLimits, work)
		for _, jump := range jumps {
			d.offset = epoch + store.Time(boot)*24*hour + jump
			want.expect(work, store.Period{From: d.now, To: d.now + 80*minute}, d.offset, bySecondAndStack)
			d.run(t, 80*minute, 5*minute)
		}
		d.shutDown(t)
	}
	l := load(t, disk, file.Everything, roomy)
	if wantTally(t, "all", tallyOf(&l.Tables, bySecondAndStack), want); runTime(l) != 8*hour {
		t.Errorf("it ran for %v", time.Duration(runTime(l)))
	}
}

func TestRetain(t *testing.T) {
	disk, limits := newSimDisk(), defaultLimits
	limits.Retain = 3 * time.Hour
	d := newDaemon(disk, "first", hour, limits, randomWorkload(1, 60, 5))
	d.run(t, 8*hour, 10*minute)
	wantFrom := func(from store.Time) {
		t.Helper()
		if s, err := read.New(disk).Status(); s.From != int64((epoch+from)/second) || err != nil {
			t.Errorf("from is %d, want %d: %v", s.From, (epoch+from)/second, err)
		}
	}
	wantFrom(5 * hour)
	d.shutDown(t)
	d = newDaemon(disk, "second", 100*hour, limits, d.work)
	d.run(t, 5*minute, minute)
	wantFrom(5 * hour) // its clock may not have been set yet
	d.run(t, 30*minute, minute)
	wantFrom(100 * hour)
	if must(t, d.Erase()); len(disk.now) > 0 {
		t.Errorf("left are %v", disk.now)
	}
}

func TestAProcessIsOneAcrossRestartsAndTwoAcrossBoots(t *testing.T) {
	disk := newSimDisk()
	for i, boot := range []string{"first", "first", "second"} {
		d := newDaemon(disk, boot, store.Time(1+i)*hour, defaultLimits, randomWorkload(20, 1, 5))
		d.run(t, minute, minute)
		if got, want := load(t, disk, file.Everything, roomy).Processes.Len(), []int{3, 3, 6}[i]; got != want {
			t.Errorf("daemon %d: %d processes, want %d", i, got, want)
		}
	}
}

func TestAnotherEventIsAnotherCounter(t *testing.T) {
	disk := newSimDisk()
	d := newDaemon(disk, "boot", hour, defaultLimits, randomWorkload(1, 1, 5))
	for _, d.event = range []string{"cpu-clock", "page-faults", "cpu-clock"} {
		d.reset()
		d.run(t, minute, minute)
	}
	want := []read.Counter{{Name: "default", Series: series}, {Name: "default~1", Series: file.SeriesOf("default", "page-faults")}}
	if got, err := read.New(disk).Counters(); !slices.Equal(got, want) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	if l := load(t, disk, file.Everything, roomy); l.History.Samples() != 120 || len(l.Runs) != 2 {
		t.Errorf("%d samples in %v", l.History.Samples(), l.Runs)
	}
}

type hangingDisk struct {
	file.Disk
	answer chan struct{}
}

func (d hangingDisk) Sync(string) error {
	<-d.answer
	return nil
}

func TestAHungDiskIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hanging := hangingDisk{newSimDisk(), make(chan struct{})}
		disk, began := &file.Watchdog{Disk: hanging, Patience: time.Second}, time.Now()
		if first, second := disk.Sync("."), disk.Mkdir("x"); first == nil || second == nil || time.Since(began) != time.Second {
			t.Errorf("got %v and %v after %v", first, second, time.Since(began))
		}
		close(hanging.answer)
		synctest.Wait()
		must(t, disk.Mkdir("x"))
	})
}

// racingDisk leaves a file out of one listing, as when it is renamed meanwhile.
type racingDisk struct {
	file.Disk
	listings *int
}

func (d racingDisk) List(dir string, sizes bool) ([]file.Entry, error) {
	entries, err := d.Disk.List(dir, sizes)
	if *d.listings--; *d.listings == 0 {
		entries = entries[1:]
	}
	return entries, err
}

func TestAListingThatRacesTheWriterMissesNoPart(t *testing.T) {
	disk := newSimDisk()
	newDaemon(disk, "boot", hour, defaultLimits, randomWorkload(1, 1, 5)).run(t, minute, minute)
	for _, racing := range []int{1, 2} {
		if samples := load(t, racingDisk{disk, &racing}, file.Everything, roomy).History.Samples(); samples != 60 {
			t.Errorf("got %d samples", samples)
		}
	}
}
