package rights

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/proffs/proffs/jit/foreign"
)

// Audience is the users who see an image's names. The zero value is open to all. Any goroutine may use it.
type Audience struct {
	only   atomic.Pointer[foreign.User] // nil while it is open to all; set once, with mu held
	latest atomic.Pointer[Process]      // the last to join, which need not do so for each frame

	mu      sync.Mutex // guards the rest
	owner   uint32     // one user other than root who has samples with these names; 0 for none
	several bool       // there are others too
}

// Only returns an audience of one user.
func Only(user foreign.User) *Audience {
	a := new(Audience)
	a.only.Store(&user)
	return a
}

// Key is equal for audiences of the same users.
type Key struct {
	narrowed bool
	uid      uint32
}

// Key describes the audience as it is now.
func (a *Audience) Key() Key {
	if user := a.only.Load(); user != nil {
		return Key{true, user.UID}
	}
	return Key{}
}

// Excludes reports whether the audience has narrowed to another user than the process's.
func (a *Audience) Excludes(p *Process) bool {
	user := a.only.Load()
	return user != nil && user.UID != p.User().UID
}

// Join records that a process gets these names, unless it is excluded.
func (a *Audience) Join(p *Process) bool {
	if p == nil || a.latest.Load() == p {
		return !a.Excludes(p)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if user := a.only.Load(); user != nil && user.UID != p.lockedUser().UID || p.hasOwner && !a.addOwner(p.owner) {
		return false
	}
	if !p.hasOwner && !slices.Contains(p.joined, a) {
		p.joined = append(p.joined, a)
	}
	a.latest.Store(p)
	return true
}

// addOwner reports whether a user may see the names. Root may see any, and anyone those that nobody may.
func (a *Audience) addOwner(uid uint32) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if user := a.only.Load(); user != nil {
		return uid == 0 || uid == user.UID || user.UID == foreign.Nobody().UID
	}
	if uid != 0 {
		a.owner, a.several = uid, a.several || a.owner != 0 && a.owner != uid
	}
	return true
}

// narrow returns the one user whose files may give names from now on. All who have joined can read those.
func (a *Audience) narrow(p *Process) foreign.User {
	user := p.User()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.several:
		user = foreign.Nobody()
	case a.owner != 0 && a.owner != user.UID:
		user = foreign.Groupless(a.owner)
	}
	a.only.CompareAndSwap(nil, &user)
	return *a.only.Load()
}
