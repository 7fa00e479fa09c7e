package memory

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/proffs/proffs/collector/refusal"
)

const (
	// leaseTimeout is how long work waits for its memory.
	leaseTimeout = 30 * time.Second
	// leaseTerm is how long work may keep others waiting, as it would for ever on a disk that hangs. Its memory then counts
	// as held. It goes on, up to longestTerm, while the heap is over its limit by more than bearableExcess.
	leaseTerm, longestTerm = 10 * time.Second, 25 * time.Second
	bearableExcess         = 8 << 20
)

// Pool is the memory that rings, names and stores leave: for reports, sessions, the past, saves and the export. It only
// counts; its users say what they take. It is safe for concurrent use.
type Pool struct {
	mu              sync.Mutex // guards the rest, and every Lease
	setting, others int        // the pool is their difference
	pinned, held    int
	excess          int // of the heap over its limit
	lent, taken     int // to all work in progress; the part of that which is not an estimate
	waiting         []*Lease
	trimCache       func(limit int)
}

// change makes one, admits the work that then fits, and has the cache give way to it.
func (p *Pool) change(change func()) {
	p.mu.Lock()
	change()
	for len(p.waiting) > 0 && p.waiting[0].grow() {
		close(p.waiting[0].admitted)
		p.waiting = slices.Delete(p.waiting, 0, 1)
	}
	trim, spare := p.trimCache, max(p.setting-p.others-p.held-p.lent, 0)+p.taken // what is taken is the cache's, and in use
	p.mu.Unlock()
	if trim != nil {
		trim(spare)
	}
}

// most is what all work may have together. It has a floor, so that a read is possible whatever else is held.
func (p *Pool) most() int { return max(p.setting-p.others-p.held, p.setting/8) }

// SetSetting gives the setting memory.
func (p *Pool) SetSetting(bytes int) { p.change(func() { p.setting = bytes }) }

// SetOthers says how much of the setting is not the pool's, and by how much the heap is over its limit.
func (p *Pool) SetOthers(bytes, excess int) {
	p.change(func() { p.others, p.excess = bytes+excess, excess })
}

// Overdraft returns what the files that are being read take beyond the pool. Others must make room for that.
func (p *Pool) Overdraft() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.taken-p.most(), 0)
}

// SetCache lets a cache have what nothing else needs. trim is told the limit after each change, and must not block.
func (p *Pool) SetCache(trim func(limit int)) { p.change(func() { p.trimCache = trim }) }

// Size returns the bytes of the pool, in use or not.
func (p *Pool) Size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.setting - p.others
}

// Pinned adds up what has been given to Pin.
func (p *Pool) Pinned() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pinned
}

// Pin counts what stays for hours. All shares of the setting make room for it, as they do for rings.
func (p *Pool) Pin(bytes int) (release func()) {
	return p.count(bytes, func(more int) { p.pinned, p.others = p.pinned+more, p.others+more })
}

// Hold counts what is kept for a while, such as an open report. Work has that much less.
func (p *Pool) Hold(bytes int) (release func()) {
	return p.count(bytes, func(more int) { p.held += more })
}

// Reserve queues work that must not be refused. ready is closed once its memory is free, or else after the timeout, when it
// is lent all the same.
func (p *Pool) Reserve(bytes int, timeout time.Duration) (ready <-chan struct{}, release func()) {
	l := &Lease{pool: p, wanted: bytes}
	p.change(l.queue)
	late := time.AfterFunc(timeout, func() {
		p.change(func() {
			if slices.Contains(p.waiting, l) {
				l.release()
				l.lend(bytes)
				close(l.admitted)
			}
		})
	})
	return l.admitted, func() {
		late.Stop()
		p.change(l.release)
	}
}

func (p *Pool) count(bytes int, add func(int)) (release func()) {
	p.change(func() { add(bytes) })
	return sync.OnceFunc(func() { p.change(func() { add(-bytes) }) })
}

// Run runs work that says through a lease how much memory it is about to use. If that is not free, the work must return.
// Run then waits, in order of arrival, until it is, and runs the work again. So whoever waits holds neither memory nor a snapshot.
func (p *Pool) Run(ctx context.Context, work func(*Lease) error) error {
	l := &Lease{pool: p}
	defer p.change(l.release)
	var timeout <-chan time.Time
	for {
		if err := work(l); !l.short {
			return err
		}
		if timeout == nil {
			timeout = time.After(leaseTimeout)
		}
		l.wanted *= 2 // it may have been about to add more
		p.change(l.queue)
		select {
		case <-l.admitted:
			l.wanted, l.short = 0, false
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return refusal.New(refusal.Busy, "other reports kept this one waiting for memory for %v; try again, or set a higher memory=", leaseTimeout)
		}
	}
}

// Lease is the memory of one piece of work, for one goroutine. A nil Lease has no limit.
type Lease struct {
	pool         *Pool
	lent, wanted int
	files        map[File]int // what each has taken
	short        bool
	admitted     chan struct{}
	term         *time.Timer // runs from when memory is first lent
	overdue      bool        // the term has ended, so lent is part of the pool's held
}

// File identifies what is read into memory.
type File struct{ Device, Inode uint64 }

// ErrShort ends work that Run is to begin again.
var ErrShort = refusal.New(refusal.Busy, "other reports have the memory that this one needs; try again")

// Expect adds an estimate. Work that expects more than there is runs alone.
func (l *Lease) Expect(bytes int) error {
	if l == nil {
		return nil
	}
	l.pool.change(func() { l.add(bytes) })
	if l.short {
		return ErrShort
	}
	return nil
}

// Take says how much a file that is being read has come to so far. It counts once, however often the work opens it. There
// must be room for a report of it too, so it is refused if it is larger than a store can be.
func Take(l *Lease, file File, bytes int) (err error) {
	if l == nil {
		return nil
	}
	p := l.pool
	p.change(func() {
		if limit := storesShare(p.setting); bytes > limit {
			err = refusal.New(refusal.NoResources, "it needs more than the %d MiB that memory=%dM leaves for it", limit>>20, p.setting>>20)
			return
		}
		if l.files == nil {
			l.files = map[File]int{}
		}
		more := max(bytes-l.files[file], 0)
		l.files[file] += more
		p.taken += more
		if l.add(more); l.short {
			err = ErrShort
		}
	})
	return err
}

// Reuse says that so much of what was expected is garbage now, and so can serve the lease's next step.
func Reuse(l *Lease, bytes int) {
	if l != nil {
		l.pool.change(func() { l.wanted -= bytes })
	}
}

// Most returns what a lease could have if it ran alone.
func Most(l *Lease) int {
	if l == nil {
		return math.MaxInt
	}
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	return l.pool.most()
}

// add lets no new work pass that which waits.
func (l *Lease) add(bytes int) {
	l.wanted += bytes
	l.short = l.short || l.lent == 0 && len(l.pool.waiting) > 0 || !l.grow()
}

func (l *Lease) grow() bool {
	p := l.pool
	more := min(l.wanted, p.most()) - l.lent
	if more <= 0 {
		return true
	}
	if p.lent+more > p.most() && !l.overdue {
		return false
	}
	l.lend(more)
	return true
}

// lend takes memory back if bytes is negative.
func (l *Lease) lend(bytes int) {
	p := l.pool
	if l.lent += bytes; l.overdue {
		p.held += bytes
	} else {
		p.lent += bytes
	}
	if l.term != nil || bytes <= 0 {
		return
	}
	var term *time.Timer
	began := time.Now()
	term = time.AfterFunc(leaseTerm, func() {
		p.change(func() {
			switch {
			case l.term != term:
			case p.excess > bearableExcess && time.Since(began) < longestTerm:
				term.Reset(time.Second)
			default:
				l.overdue, p.lent, p.held = true, p.lent-l.lent, p.held+l.lent
			}
		})
	})
	l.term = term
}

func (l *Lease) release() {
	p := l.pool
	l.lend(-l.lent)
	if l.term != nil {
		l.term.Stop()
	}
	for _, taken := range l.files {
		p.taken -= taken
	}
	l.files, l.term, l.overdue = nil, nil, false
	p.waiting = slices.DeleteFunc(p.waiting, func(other *Lease) bool { return other == l })
}

func (l *Lease) queue() {
	l.release()
	l.admitted = make(chan struct{})
	l.pool.waiting = append(l.pool.waiting, l)
}
