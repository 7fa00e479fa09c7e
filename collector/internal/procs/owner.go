package procs

// No record carries a uid, so an owner comes from /proc, and a process is private until it has one.
//
// A process that is gone before /proc is read gets the owner of its origin: the process that forked it, or that it
// was before its exec. That is safe, because an ordinary user's process gets another uid only through a privileged
// exec, which the records show. A process of root's that drops to a user and exits within milliseconds stays root's.

// ownership is what is known of a process's owner, beside its UID and Private.
type ownership struct {
	origin     *Process   // nil once it is of no more use
	dependents []*Process // that wait for this process's reading
	known      bool
	// changed says that the process has been seen with two uids, here or by the resolver. Neither user may see the other's part.
	changed bool
	// privileged says that it came from the exec of a setuid program, or of one with capabilities.
	privileged bool
}

// ownershipFrom starts the ownership of a process that comes from origin, unless a privileged exec may have gone unseen.
func (t *Table) ownershipFrom(origin *Process) ownership {
	if origin == nil || !t.Tracked(origin) {
		return ownership{}
	}
	return ownership{origin: origin}
}

// setOwner takes an owner from /proc. The caller tells the observer.
func (p *Process) setOwner(uid uint32, private bool) {
	o := &p.owner
	o.changed = o.changed || (o.known && uid != p.UID)
	o.changed = o.changed || !private && !p.Code.SetOwner(uid)
	p.UID, p.Private = uid, private || o.changed || o.privileged
	o.known, o.origin = true, nil
}

// resolveOwners is called after a reading of p, failed or not, for p and the processes that wait for its owner.
func (t *Table) resolveOwners(p *Process, at Time) {
	dependents := p.owner.dependents
	p.owner.dependents = nil
	for _, dependent := range append(dependents, p) {
		if !dependent.owner.known {
			t.inherit(dependent, p, at)
		}
	}
}

// inherit gives dependent the owner of the nearest origin that has one, starting at the process just read. If an origin
// with no owner is still alive, it waits for a reading of that one instead.
func (t *Table) inherit(dependent, asked *Process, at Time) {
	for p := asked; p != nil; p = p.owner.origin {
		switch {
		case p.owner.known:
			dependent.setOwner(p.UID, p.Private)
			t.observer.Changed(&dependent.Process)
			return
		case p.owner.privileged:
			return
		case p != asked && p.End == 0:
			p.owner.dependents = append(p.owner.dependents, dependent)
			if !p.reading {
				t.ask(p, at)
			}
			return
		}
	}
}
