// Package past keeps every counter's samples on disk, across resets, restarts and crashes, and reads them back.
//
// A [Keeper] follows the engine on a goroutine of its own, so a disk that is slow or fails holds up no sample. Package file has
// the format, package write the making and removing of files, and package read the choice among them.
package past

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/proffs/proffs/collector/internal/engine"
	"github.com/proffs/proffs/collector/internal/guard"
	"github.com/proffs/proffs/collector/internal/pace"
	"github.com/proffs/proffs/collector/internal/past/file"
	"github.com/proffs/proffs/collector/internal/past/write"
	"github.com/proffs/proffs/collector/internal/perf"
	"github.com/proffs/proffs/collector/internal/session"
	"github.com/proffs/proffs/collector/internal/store"
	"github.com/proffs/proffs/collector/refusal"
)

const (
	// roundEvery leaves time, within the 10 s that a crash may cost, for a dormant engine to name a sample, for a round's own
	// work and for the disk.
	roundEvery = 2 * pace.Dormant
	// upkeepFor is how long upkeep may begin new jobs before a round or a reader has a turn.
	upkeepFor   = 500 * time.Millisecond
	upkeepEvery = 10 * time.Minute
	// upkeepWait is how long at most it waits for reports to leave it memory. Those that come after it wait too.
	upkeepWait = 20 * time.Second

	writePatience = 30 * time.Second
	// flushPatience is how long a reader or a shutdown waits for the latest samples to be written.
	flushPatience = 5 * time.Second
)

// Config is how a Keeper is set up.
type Config struct {
	Dir    string
	Engine *engine.Engine
	Status func(engine.Snapshot) []session.Field
	Log    *slog.Logger
}

// Keeper writes the past. It is safe for concurrent use.
type Keeper struct {
	config   Config
	requests chan request
	done     chan struct{}

	// These are for its goroutine.
	follower    *engine.Follower
	disk        *file.Watchdog
	writer      *write.Writer
	lock        *os.File // nil until it has the directory
	began       time.Time
	leastOffset int64
	keptUpAt    time.Time
	upkeepError error
	unhold      func() // of what the writer keeps

	mu    sync.Mutex // guards state
	state State
}

// State is what a keeper says of itself.
type State struct {
	Second    bool   // another daemon has the directory
	Problem   error  // with the disk
	Unwritten uint64 // samples that wait for it
	Unkept    uint64 // samples that have been given up
}

type request struct {
	work func() error
	last bool
	done chan error
}

// Start keeps the counters that are added to the engine from now on.
func Start(config Config) *Keeper {
	e := config.Engine
	k := &Keeper{
		config: config, requests: make(chan request), done: make(chan struct{}), follower: e.Follow(),
		disk: &file.Watchdog{Disk: file.OSDisk(config.Dir), Patience: writePatience}, began: time.Now(), leastOffset: e.WallOffset(), unhold: func() {},
	}
	daemon := rand.Text()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, each daemon counts as a boot
	k.writer = write.New(write.Config{
		Disk: k.disk, Boot: cmp.Or(strings.TrimSpace(string(boot)), daemon), Daemon: daemon,
		Retake: func(rows engine.Rows) (tables *store.Tables) {
			e.Do(func() { tables = rows.Retake() })
			return tables
		},
		Status: func(r *engine.Round) []session.Field { return config.Status(*r.State) },
	})
	go k.run()
	return k
}

func (k *Keeper) run() {
	defer close(k.done)
	rounds := time.NewTimer(pace.UntilMultiple(roundEvery, time.Now()))
	defer rounds.Stop()
	routine := request{work: func() error { return k.round(write.Routine) }}
	var upkeep <-chan struct{} // non-nil while it is queued for its memory
	release := func() {}
	defer func() { release() }()
	for r := routine; ; {
		err := k.guarded(r.work)
		k.unhold()
		k.unhold = k.config.Engine.Pool().Hold(k.writer.Bytes())
		if r.done != nil {
			r.done <- err
		}
		if r.last {
			return
		}
		due := k.lock != nil && k.writer.UpkeepDue()
		if upkeep == nil || !due {
			release()
			if upkeep = nil; due {
				upkeep, release = k.config.Engine.Pool().Reserve(k.writer.Limits.UpkeepBytes(), upkeepWait)
			}
		}
		select {
		case r = <-k.requests:
		case <-rounds.C:
			rounds.Reset(pace.UntilMultiple(roundEvery, time.Now()))
			r = routine
		case <-k.follower.Urgent():
			r = routine
		case <-upkeep:
			r, upkeep = request{work: k.upkeep}, nil
		}
	}
}

// guarded gives up what is in memory after a panic, which may have left it half changed.
func (k *Keeper) guarded(work func() error) (err error) {
	finished := false
	defer func() {
		if !finished {
			k.writer.Unkept += k.writer.Unwritten()
			k.writer.Forget()
			err = errors.New("an internal error, which the file log has; please report it")
			k.report(false, err)
			time.Sleep(time.Second) // upkeep is due again, and may be what panics
		}
	}()
	defer guard.Recover(k.config.Log)
	err = work()
	finished = true
	return err
}

// round takes what is new from the engine, and writes it.
func (k *Keeper) round(urgency write.Urgency) error {
	settings := k.config.Engine.Settings()
	limits := write.Limits{Retain: settings.Retain.Duration(), RetainBytes: settings.RetainBytes, Memory: settings.Memory}
	if limits != k.writer.Limits || time.Since(k.keptUpAt) > upkeepEvery {
		k.writer.SetLimits(limits)
		k.keptUpAt = time.Now()
	}
	var err error
	if k.lock == nil || urgency != write.Routine || k.writer.UpkeepDue() || k.State().Problem != nil { // else it would show in a write
		err = k.takeLock()
	}
	rounds, dropped := k.follower.Take()
	second := errors.Is(err, errLocked)
	switch {
	case second:
		err = nil
	case limits.Retain == 0:
		err = k.keepNone(err)
	case err != nil:
		k.writer.Unkept += dropped
		for i := range rounds {
			k.writer.Unkept += rounds[i].History.Samples()
		}
	default:
		k.writer.Unkept += dropped
		k.writer.Add(rounds)
		if urgency == write.Closing {
			k.writer.CloseAll()
		}
		err = k.writer.Flush(urgency, perf.Now())
	}
	k.report(second, err)
	return err
}

// keepNone erases the past, if there is one, and leaves its directory to other daemons.
func (k *Keeper) keepNone(lockError error) error {
	if k.lock == nil {
		return lockError
	}
	err := k.writer.Erase()
	if err == nil {
		k.lock.Close()
		k.lock = nil
	}
	return err
}

func (k *Keeper) takeLock() (err error) {
	switch {
	case k.lock != nil && k.stillLocked():
		return nil
	case k.lock != nil: // somebody has removed the directory
		k.lock.Close()
		k.lock = nil
		k.writer.Unkept += k.writer.Unwritten()
		k.writer.Forget()
	}
	if k.writer.Limits.Retain == 0 {
		if all, err := file.ListSeries(k.disk); len(all) == 0 {
			return err
		}
	}
	k.lock, err = file.Watch(k.disk, func() (*os.File, error) { return lock(k.config.Dir) })
	return err
}

// stillLocked is in doubt true, since a disk that fails has not given the directory to another.
func (k *Keeper) stillLocked() bool {
	held := k.lock
	same, err := file.Watch(k.disk, func() (bool, error) { return isLock(k.config.Dir, held) })
	return same || err != nil && !errors.Is(err, fs.ErrNotExist)
}

func (k *Keeper) upkeep() error {
	offset, began := k.config.Engine.WallOffset(), time.Now()
	k.leastOffset = min(k.leastOffset, offset)
	clock := write.Clock{Now: perf.Now(), WallOffset: offset, LeastOffset: k.leastOffset, Uptime: time.Since(k.began)}
	err := k.writer.Upkeep(clock, func() bool { return time.Since(began) < upkeepFor })
	if err != nil && k.upkeepError == nil {
		k.config.Log.Warn("the past's older files cannot be merged or removed", "error", err)
	}
	k.upkeepError = err
	return err
}

func (k *Keeper) report(second bool, problem error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch log := k.config.Log; {
	case second && !k.state.Second:
		log.Warn("another daemon keeps the past, so this one's samples are not added to it", "dir", k.config.Dir)
	case problem != nil && k.state.Problem == nil:
		log.Warn("the past is not being kept", "error", problem)
	}
	k.state = State{second, cmp.Or(problem, k.upkeepError), k.writer.Unwritten(), k.writer.Unkept}
}

// State returns that of the latest round.
func (k *Keeper) State() State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state
}

var errSlow = refusal.New(refusal.Busy, "the disk has not taken the latest samples within %v", flushPatience)

// do runs work on the keeper's goroutine. If that takes too long, the work may still be done later.
func (k *Keeper) do(r request, patience time.Duration) error {
	r.done = make(chan error, 1)
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for requests := k.requests; ; {
		select {
		case requests <- r:
			requests = nil
		case err := <-r.done:
			return err
		case <-k.done:
			if len(r.done) == 0 {
				return refusal.New(refusal.Busy, "proffs is shutting down")
			}
		case <-timeout.C:
			return errSlow
		}
	}
}

// Flush writes the samples that the stores have, so that a reader of the files gets them.
func (k *Keeper) Flush() error {
	return k.do(request{work: func() error { return k.round(write.ForReader) }}, flushPatience)
}

// Erase removes the past, with the samples so far.
func (k *Keeper) Erase() error {
	return k.do(request{work: func() error {
		if err := k.takeLock(); errors.Is(err, errLocked) {
			return refusal.New(refusal.Busy, "another daemon keeps the past in %s; write this to its ctl", k.config.Dir)
		} else if k.lock == nil {
			return err
		}
		k.follower.Take()
		return k.writer.Erase()
	}}, writePatience)
}

// Close writes the last samples, and gives up the directory. The counters have been stopped.
func (k *Keeper) Close() error {
	return k.do(request{last: true, work: func() error {
		err := k.round(write.Closing)
		if k.lock != nil {
			err = errors.Join(err, k.lock.Close())
		}
		return err
	}}, flushPatience)
}
