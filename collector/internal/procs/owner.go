package procs

// No record carries a uid, so an owner comes from /proc, and a process is private until it has one.
//
// A process that is gone before /proc is asked gets the owner of its origin: the process that forked it, or that it
// was before its exec. That is safe, because an ordinary user's process changes hands only through a privileged
// exec, which the records show. The other way round it errs towards root: what root starts as a user, and that is gone
// within milliseconds, stays root's.

// ownership is what is known of a process's owner, beside its UID and Private.
type ownership struct {
	origin *Process   // nil once it is of no more use
	heirs  []*Process // that wait for this process's reading
	known  bool
	// changed says that the process has been seen with two uids. Neither user may see the other's part.
	changed bool
	// privileged says that it came from the exec of a setuid program, or of one with capabilities.
	privileged bool
}

// descent starts the ownership of a process that comes from origin, unless a privileged exec may have gone unseen.
func (t *Table) descent(origin *Process) ownership {
	if origin == nil || !t.Tracked(origin) {
		return ownership{}
	}
	return ownership{origin: origin}
}

// setOwner takes an owner from /proc. The caller tells the observer.
func (p *Process) setOwner(uid uint32, private bool) {
	o := &p.owner
	o.changed = o.changed || (o.known && uid != p.UID)
	p.UID, p.Private = uid, private || o.changed || o.privileged
	o.known, o.origin = true, nil
}

// settleOwners follows a reading of p, whether or not that has found it.
func (t *Table) settleOwners(p *Process, at Time) {
	heirs := p.owner.heirs
	p.owner.heirs = nil
	for _, heir := range append(heirs, p) {
		if !heir.owner.known {
			t.inherit(heir, p, at)
		}
	}
}

// inherit looks for an owner from the process just asked on back, and waits for the first that can still be asked.
func (t *Table) inherit(heir, asked *Process, at Time) {
	for p := asked; p != nil; p = p.owner.origin {
		switch {
		case p.owner.known:
			heir.setOwner(p.UID, p.Private)
			t.observer.Changed(&heir.Process)
			return
		case p.owner.privileged:
			return
		case p != asked && p.End == 0:
			p.owner.heirs = append(p.owner.heirs, heir)
			if !p.reading {
				t.ask(p, at)
			}
			return
		}
	}
}
