package past

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/read"
	"github.com/proffs/proffs/collector/internal/past/write"
	"github.com/proffs/proffs/collector/internal/store"
)

func TestSlowUpkeepIsDueAgainOnlyIfItGotSomewhere(t *testing.T) {
	disk := newSimDisk()
	d := newDaemon(disk, "boot", hour, defaultLimits, randomWorkload(1, 60, 5))
	d.take(30*minute, false)
	must(t, d.Flush(write.Routine, d.now))
	slowly := func() error {
		return d.Upkeep(write.Clock{Now: 3 * hour, WallOffset: int64(epoch)}, func() bool { return false })
	}
	disk.fault = func() error { return syscall.ENOSPC }
	if err := slowly(); !errors.Is(err, syscall.ENOSPC) || d.UpkeepDue() {
		t.Errorf("on a full disk: %v, due %v", err, d.UpkeepDue())
	}
	disk.fault = func() error { return nil }
	for hours, due := range []bool{true, false} {
		if must(t, slowly()); d.UpkeepDue() != due || len(disk.withLevel(".minutes")) != 1 || len(disk.withLevel(".hours")) != hours {
			t.Errorf("pass %d: due %v, with %v", hours, d.UpkeepDue(), disk.now)
		}
	}
}

func TestADeletedCounterLeavesMemoryAndExpires(t *testing.T) {
	disk := newSimDisk()
	d := newDaemon(disk, "boot", hour, defaultLimits, randomWorkload(1, 1, 5))
	d.take(minute, true)
	must(t, d.Flush(write.Routine, d.now))
	d.Add(nil)
	must(t, d.Flush(write.Routine, d.now))
	if journals, samples := disk.withLevel(".journal"), load(t, disk, file.Everything, roomy).History.Samples(); len(journals) > 0 || samples != 60 {
		t.Errorf("%d samples, and the journals %v", samples, journals)
	}
	d.now += 8 * 24 * hour
	if must(t, d.upkeep()); len(disk.now) > 0 {
		t.Errorf("left are %v", disk.now)
	}
}

// spoiltDisk cannot read one file.
type spoiltDisk struct {
	*simDisk
	name string
	why  error
}

func (d *spoiltDisk) Read(name string, offset, length int64) ([]byte, error) {
	if name == d.name {
		return nil, &fs.PathError{Op: "read", Path: name, Err: d.why}
	}
	return d.simDisk.Read(name, offset, length)
}

func TestAFileThatTheDiskRefusesCostsItsOwnTime(t *testing.T) {
	for _, why := range []error{syscall.EIO, syscall.EACCES} {
		limits := defaultLimits
		limits.RetainBytes = 80 << 10
		spoilt := file.Name{Series: series, First: 4, Last: 4, From: 1_800_009_000, To: 1_800_010_800, Level: file.Seconds}
		disk := &spoiltDisk{newSimDisk(), spoilt.Path(), why}
		newDaemon(disk, "boot", hour, limits, randomWorkload(1, 10, 5)).run(t, 12*hour, 10*minute)
		past := read.New(disk)
		l, err := past.Load(series, read.Window{Period: file.Everything}, roomy, nil)
		must(t, err)
		if len(l.Gaps) != 1 || l.Gaps[0].Period != inUnix(150*minute, 3*hour) || l.History.Samples() != 23*180 {
			t.Errorf("%v: %d samples, and the gaps %v", why, l.History.Samples(), l.Gaps)
		}
		if s, err := past.Status(); err != nil || s.Bytes > limits.RetainBytes || len(disk.withLevel(".hours")) != 12 {
			t.Errorf("%v: %+v, %v, with %v", why, s, err, disk.withLevel(".hours"))
		}
		disk.name = ""
		if samples := load(t, disk, file.Everything, roomy).History.Samples(); samples != 24*180 {
			t.Errorf("%v: %d samples once the file can be read", why, samples)
		}
	}
}

func TestEraseRemovesWhatACrashLeftHalfWritten(t *testing.T) {
	disk := newSimDisk()
	must(t, disk.Create(".writing", []byte("samples")))
	if must(t, newDaemon(disk, "boot", hour, defaultLimits, nil).Erase()); len(disk.now) > 0 {
		t.Errorf("left are %v", disk.now)
	}
}

func TestKeepingGoesOnAfterACountersDirectoryIsRemoved(t *testing.T) {
	dir, work := t.TempDir(), randomWorkload(1, 1, 5)
	d := newDaemon(file.OSDisk(dir), "boot", hour, defaultLimits, work)
	d.run(t, minute, minute)
	must(t, os.RemoveAll(filepath.Join(dir, string(series))))
	d.take(minute, false)
	_ = d.Flush(write.Routine, d.now) // it finds the journal gone
	d.run(t, minute, minute)
	wantTally(t, "the open part", tallyOf(&load(t, file.OSDisk(dir), file.Everything, roomy).Tables, bySecondAndStack),
		tally{}.expect(work, store.Period{From: hour, To: d.now}, epoch, bySecondAndStack))
}
