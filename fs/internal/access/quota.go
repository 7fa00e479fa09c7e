package access

import (
	"context"
	"sync"
	"time"

	"github.com/proffs/proffs/collector/refusal"
)

// limit bounds open files, the bytes of their snapshots, and queries that run at once. The report that crosses the
// byte limit is let in, so that one of any size can be read.
type limit struct{ files, bytes, queries int }

// limits has a bound for each user of a class, and one for the class together.
type limits struct {
	each, all limit
	unit      func() int    // how many bytes one unit of limit.bytes is
	wait      time.Duration // for a turn to run a query
}

// Quota counts what users hold. Controllers and other users draw on separate pools, so that no number of the latter
// can keep out the former.
type Quota struct{ controllers, others *pool }

// NewQuota returns the daemon's limits. Those on bytes are 5/16 of what memory returns.
func NewQuota(memory func() int) *Quota {
	const wait = 30 * time.Second
	unit := func() int { return memory() / 64 }
	return &Quota{
		controllers: newPool(limits{each: limit{4096, 12, 3}, all: limit{8192, 16, 4}, unit: unit, wait: wait}),
		others:      newPool(limits{each: limit{256, 2, 1}, all: limit{2048, 4, 2}, unit: unit, wait: wait}),
	}
}

// Cost is how much work a file's content takes.
type Cost uint8

const (
	// Query content waits for a turn.
	Query Cost = iota
	// Light content is small and needs no query. It may exceed the limits a little, so that ctl and error always open.
	Light
)

// Hold runs produce, which makes a snapshot and returns its size, and charges that to the user until release is called.
// A canceled context ends the wait for a turn.
func (q *Quota) Hold(ctx context.Context, u User, cost Cost, produce func() (int, error)) (release func(), err error) {
	if u.Controls {
		return q.controllers.hold(ctx, u.UID, cost, produce)
	}
	return q.others.hold(ctx, u.UID, cost, produce)
}

type pool struct {
	limits limits
	mu     sync.Mutex // guards users, and the counts in every account
	all    *account
	users  map[uint32]*account
}

type account struct {
	files, bytes int
	querySlots   chan struct{}
}

func newAccount(l limit) *account { return &account{querySlots: make(chan struct{}, l.queries)} }

func newPool(l limits) *pool {
	return &pool{limits: l, all: newAccount(l.all), users: map[uint32]*account{}}
}

func (p *pool) hold(ctx context.Context, uid uint32, cost Cost, produce func() (int, error)) (func(), error) {
	// A waiting open counts as a file, which bounds the queue.
	own := p.charge(uid, 1, 0)
	size, kept := 0, false
	release := sync.OnceFunc(func() { p.charge(uid, -1, -size) })
	defer func() {
		if !kept { // produce may have panicked
			release()
		}
	}()
	if err := p.check(own, cost); err != nil {
		return nil, err
	}
	if cost == Query {
		timeout := time.After(p.limits.wait)
		for _, querySlots := range []chan struct{}{own.querySlots, p.all.querySlots} {
			select {
			case querySlots <- struct{}{}:
				defer func() { <-querySlots }()
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-timeout:
				return nil, refusal.New(refusal.Busy, "other queries kept this one waiting for %v; try again", p.limits.wait)
			}
		}
		if err := p.checkBytes(own); err != nil { // those ahead in the queue have added theirs
			return nil, err
		}
	}
	produced, err := produce()
	if err != nil {
		return nil, err
	}
	size, kept = produced, true
	p.charge(uid, 0, size)
	return release, nil
}

func (p *pool) charge(uid uint32, files, bytes int) *account {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.users[uid]
	if own == nil {
		own = newAccount(p.limits.each)
		p.users[uid] = own
	}
	own.files, own.bytes = own.files+files, own.bytes+bytes
	p.all.files += files
	if own.files == 0 {
		delete(p.users, uid)
	}
	return own
}

func (p *pool) check(own *account, cost Cost) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	each, all := p.limits.each.files, p.limits.all.files
	if cost == Light {
		each, all = each+each/4, all+all/4
	}
	switch {
	case own.files > each:
		return refusal.New(refusal.NoResources, "you have %d files open here, the limit; close some", each)
	case p.all.files > all:
		return refusal.New(refusal.NoResources, "too many files are open here; try again later")
	}
	return nil
}

func (p *pool) checkBytes(own *account) error {
	unit := p.limits.unit()
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := 0
	for _, user := range p.users { // one user's huge report counts only up to that user's limit
		shared += min(user.bytes, p.limits.each.bytes*unit)
	}
	switch {
	case own.bytes >= p.limits.each.bytes*unit:
		return refusal.New(refusal.NoResources, "your open reports hold over %d MiB, the limit at this memory setting; close some", p.limits.each.bytes*unit>>20)
	case shared >= p.limits.all.bytes*unit:
		return refusal.New(refusal.NoResources, "open reports hold too much memory; try again later")
	}
	return nil
}
