// Package rights decides whose rights open the files that a binary names, such as its debug file, so that no user sees
// a name from a file that they could not read.
//
// An image's names are shared by all users for as long as they come from files that anyone may read. At the first file
// that is closed to some, its Audience narrows to one user, and every other user gets an image of their own.
package rights

import (
	"slices"
	"sync"

	"github.com/proffs/proffs/jit"
	"github.com/proffs/proffs/jit/foreign"
)

// Process is the user of one profiled process. Any goroutine may use it. A nil one runs as nobody.
type Process struct {
	pid jit.PID

	mu        sync.Mutex // guards the rest; it is taken before an Audience's
	ancestors [6]jit.PID
	owner     uint32
	hasOwner  bool
	user      *foreign.User // nil until a closed file makes it matter
	joined    []*Audience   // before it had an owner
}

// NewProcess returns a process whose owner is not known yet.
func NewProcess(pid jit.PID) *Process { return &Process{pid: pid} }

// SetAncestors takes a copy. Images keep a Process long after its exit, so it must not point into a larger value.
func (p *Process) SetAncestors(ancestors [6]jit.PID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ancestors = ancestors
}

// SetOwner says who will see the process's samples. It returns false if they already have names that are not for
// that user.
func (p *Process) SetOwner(uid uint32) (allowed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.user != nil && p.user.UID != uid {
		p.user = nil
	}
	p.owner, p.hasOwner, allowed = uid, true, true
	for _, a := range p.joined {
		allowed = a.addOwner(uid) && allowed
	}
	p.joined = nil
	return allowed
}

// User returns the process's real user. One that has exited gets its nearest living ancestor's, which is a guess that
// SetOwner checks.
func (p *Process) User() foreign.User {
	if p == nil {
		return foreign.Nobody()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lockedUser()
}

func (p *Process) lockedUser() foreign.User {
	if p.user == nil {
		user := p.readUser()
		p.user = &user
	}
	return *p.user
}

func (p *Process) readUser() foreign.User {
	for _, pid := range slices.Concat([]jit.PID{p.pid}, p.ancestors[:]) {
		if user, err := foreign.UserOf(int(pid)); err == nil && (!p.hasOwner || user.UID == p.owner) {
			return user
		}
	}
	if p.hasOwner {
		return foreign.Groupless(p.owner)
	}
	return foreign.Nobody()
}
