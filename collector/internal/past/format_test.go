package past

import (
	"encoding/binary"
	"flag"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/read"
	"github.com/proffs/proffs/collector/internal/store"
)

const sampleOfVersion1 = "../../../testdata/past/v1"

var writeSample = flag.String("write-sample", "", "write a sample of the present format into this new `directory`")

var sampleWork = randomWorkload(2, 20, 4)

// The sample has an hour that is left only by the hour, one by the minute, half an hour by the second, and a journal.
const sampleFrom, sampleTo = hour, 3*hour + 40*minute

func makeSample(t *testing.T, dir string) {
	must(t, os.Mkdir(dir, 0o755))
	disk := file.OSDisk(dir)
	newDaemon(disk, "boot", sampleFrom, defaultLimits, sampleWork).run(t, sampleTo-sampleFrom, minute)
	groups, err := file.List(disk, series, false)
	must(t, err)
	for i, coarsest := range []file.Level{file.Hours, file.Minutes} {
		for f := range groups[i].Files {
			if f.Level < coarsest {
				must(t, disk.Remove(f.Path()))
			}
		}
	}
}

func TestVersion1OpensWhole(t *testing.T) {
	if *writeSample != "" {
		makeSample(t, *writeSample)
	}
	disk := file.OSDisk(sampleOfVersion1)
	l := load(t, disk, file.Everything, roomy)
	wantTally(t, "all", tallyOf(&l.Tables, byHourAndMethod), tally{}.expect(sampleWork, store.Period{From: sampleFrom, To: sampleTo}, epoch, byHourAndMethod))
	if len(l.Coarse) != 2 || runTime(l) != sampleTo-sampleFrom || l.Head.Event != "cpu-clock" || l.Head.Status[0].Value != "99" {
		t.Errorf("coarse in %v, running in %v, with the head %+v", l.Coarse, l.Runs, l.Head)
	}
	l = load(t, disk, inUnix(3*hour, sampleTo), roomy)
	wantTally(t, "seconds", tallyOf(&l.Tables, bySecondAndStack), tally{}.expect(sampleWork, store.Period{From: 3 * hour, To: sampleTo}, epoch, bySecondAndStack))

	l, err := read.New(disk).Load(series, read.Window{Period: file.Everything, ActivityOnly: true, ByTime: true}, roomy, nil)
	must(t, err)
	byMinute := func(at store.Time, process string, _ []string) string {
		return bySecondAndStack(at/minute*minute, process, nil)
	}
	wantTally(t, "activity", tallyOf(&l.Tables, byMinute), tally{}.expect(sampleWork, store.Period{From: sampleFrom, To: sampleTo}, epoch, byMinute))
}

func TestAFileFromANewerReleaseIsLeftAlone(t *testing.T) {
	disk := newSimDisk()
	newDaemon(disk, "boot", hour, defaultLimits, sampleWork).run(t, 10*minute, minute)
	journal := disk.withLevel(".journal")[0]
	disk.now[journal].data[8]++
	newDaemon(disk, "boot", 3*hour, defaultLimits, sampleWork).run(t, 2*hour, 10*minute)
	if l := load(t, disk, file.Everything, roomy); disk.now[journal] == nil || len(l.Gaps) != 1 || !strings.Contains(l.Gaps[0].Why.Error(), "version 2") {
		t.Errorf("the gaps are %v", l.Gaps)
	}
}

// FuzzFiles gives a block its checksum back, so that the fuzzer gets beyond that.
func FuzzFiles(f *testing.F) {
	paths, _ := filepath.Glob(sampleOfVersion1 + "/*/*")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(f, err)
		f.Add(filepath.Base(path), data)
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		disk := newSimDisk()
		must(t, disk.Mkdir(string(series)))
		must(t, disk.Create(string(series)+"/"+filepath.Base(name), withChecksums(data)))
		for _, activity := range []bool{false, true} {
			if _, err := read.New(disk).Load(series, read.Window{Period: file.Everything, ActivityOnly: activity, ByTime: true}, 1, nil); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := read.New(disk).Status(); err != nil {
			t.Fatal(err)
		}
		must(t, newDaemon(disk, "boot", 5*hour, defaultLimits, sampleWork).upkeep())
	})
}

func withChecksums(data []byte) []byte {
	data = slices.Clone(data)
	for at := 12; at+8 <= len(data); {
		end := at + 4 + int(binary.LittleEndian.Uint32(data[at:]))
		if end+4 > len(data) {
			break
		}
		binary.LittleEndian.PutUint32(data[end:], crc32.Checksum(data[at:end], crc32.MakeTable(crc32.Castagnoli)))
		at = end + 4
	}
	return data
}
