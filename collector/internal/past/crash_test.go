package past

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/write"
	"github.com/proffs/proffs/collector/internal/store"
)

// Rounds are long and the room is small, so that most crashes come amid closing, merging and removing.
const crashRound = 500 * second

var crashWork = randomWorkload(2, 50, 6)

func crashLimits(tight bool) write.Limits {
	limits := defaultLimits
	if limits.Retain = 300 * 24 * time.Hour; tight {
		limits.RetainBytes = 2 << 20
	}
	return limits
}

// ledger is the model of a past that has been through crashes.
type ledger struct {
	key  keyFunc
	kept tally
}

// settle checks the past after a crash. It must have all that was flushed, and the round after that whole or not at all.
func (l *ledger) settle(t *testing.T, disk file.Disk, began, flushed store.Time, everything bool) {
	t.Helper()
	window, want := file.Everything, l.kept
	if !everything {
		window, want = inUnix(began, flushed+crashRound), tally{}
	}
	loaded := load(t, disk, window, roomy)
	got := tallyOf(&loaded.Tables, l.key)
	kept := store.Period{From: began, To: flushed}
	if got.sum() != want.sum()+(tally{}).expect(crashWork, kept, epoch, l.key).sum() {
		kept.To += crashRound
	}
	if !everything {
		want.expect(crashWork, kept, epoch, l.key)
	}
	l.kept.expect(crashWork, kept, epoch, l.key)
	if wantTally(t, fmt.Sprintf("after the crash at %d", flushed/second), got, want); len(loaded.Gaps) > 0 {
		t.Fatalf("a crash has damaged %+v", loaded.Gaps)
	}
}

func newLedger(tight bool) *ledger {
	if tight {
		return &ledger{byHourAndMethod, tally{}}
	}
	return &ledger{bySecondAndStack, tally{}}
}

// nextStart is in another hour, so that no step has the samples of two daemons.
func nextStart(flushed store.Time) store.Time { return (flushed+crashRound)/hour*hour + hour }

func TestPowerCuts(t *testing.T) {
	for seed := range uint64(2) {
		r, disk, tight := rand.New(rand.NewPCG(seed, 2)), newSimDisk(), seed == 1
		model, now := newLedger(tight), hour
		for cut := range 150 {
			changes := r.IntN(150)
			disk.fault = func() error {
				if changes--; changes < 0 {
					return errPowerCut
				}
				return nil
			}
			d, flushed := newDaemon(disk, fmt.Sprint("boot", cut), now, crashLimits(tight), crashWork), now
			for d.upkeep() == nil {
				resets := r.IntN(8) == 0
				if d.take(crashRound, resets); resets {
					d.reset()
				} else if r.IntN(4) == 0 { // the name stays, but the files are written again
					d.recording.Rename(1, calls{1}.Location(0))
				}
				if d.Flush(write.Routine, d.now) != nil {
					break
				}
				flushed = d.now
			}
			disk.cutPower(r)
			model.settle(t, disk, now, flushed, cut%30 == 29)
			now = nextStart(flushed)
		}
		if seconds, hours := len(disk.withLevel(".seconds")), len(disk.withLevel(".hours")); hours < 100 || tight != (seconds < hours) {
			t.Errorf("there are %d files by the second and %d by the hour", seconds, hours)
		}
	}
}

const victimVariable = "PROFFS_TEST_VICTIM"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		fmt.Println(beVictim(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// beVictim is the daemon that TestKills kills. It prints the time up to which it has flushed.
func beVictim(dir string) error {
	now, err := strconv.ParseInt(os.Getenv(victimVariable+"_TIME"), 10, 64)
	d := newDaemon(file.OSDisk(dir), "boot", store.Time(now), crashLimits(true), crashWork)
	for err == nil {
		fmt.Println(int64(d.now))
		if err = d.upkeep(); err == nil {
			d.take(crashRound, false)
			err = d.Flush(write.Routine, d.now)
		}
	}
	return err
}

func TestKills(t *testing.T) {
	kills := 200
	if testing.Short() {
		kills = 20
	}
	r, dir := rand.New(rand.NewPCG(3, 4)), t.TempDir()
	model, now := newLedger(true), hour
	for kill := range kills {
		victim := exec.Command(os.Args[0])
		victim.Env = append(os.Environ(), victimVariable+"="+dir, fmt.Sprint(victimVariable, "_TIME=", int64(now)))
		out, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		flushed, rounds := now, r.IntN(10)
		for lines := bufio.NewScanner(out); lines.Scan(); rounds-- {
			second, err := strconv.ParseInt(lines.Text(), 10, 64)
			if flushed = store.Time(second); err != nil {
				_ = victim.Process.Kill()
				t.Fatal(lines.Text())
			}
			if rounds == 0 {
				time.AfterFunc(time.Duration(r.IntN(3000))*time.Microsecond, func() { _ = victim.Process.Kill() })
			}
		}
		if err := victim.Wait(); victim.ProcessState.Exited() {
			t.Fatalf("the victim ended by itself: %v", err)
		}
		model.settle(t, file.OSDisk(dir), now, flushed, kill%20 == 19)
		now = nextStart(flushed)
	}
}
