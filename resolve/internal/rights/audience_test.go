package rights

import (
	"math/rand/v2"
	"testing"

	"github.com/proffs/proffs/jit/foreign"
)

// Whatever the order of samples, closed files and owners, and however wrong the first guess at a process's user, no
// process that its owner may see has joined another user's audience.
func TestNoVisibleProcessHasAnotherUsersNames(t *testing.T) {
	narrowed, hidden := 0, 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		type process struct {
			*Process
			owner                  uint32
			joined, owned, visible bool
		}
		var processes [4]process
		for i := range processes {
			processes[i] = process{Process: NewProcess(0), owner: random.Uint32N(3)}
			processes[i].user = &foreign.User{UID: random.Uint32N(3)}
		}
		var a Audience
		for range 12 {
			switch p := &processes[random.IntN(len(processes))]; random.IntN(5) {
			case 0:
				a.narrow(p.Process)
			case 1, 2:
				p.joined = a.Join(p.Process) || p.joined
			default:
				if !p.owned {
					p.owned, p.visible = true, p.SetOwner(p.owner)
				}
			}
		}
		user := a.only.Load()
		for _, p := range processes {
			switch {
			case p.owned && !p.visible && user == nil:
				t.Fatalf("seed %d: a process is hidden though all files are open to all", seed)
			case p.owned && !p.visible:
				hidden++
			case !p.visible || !p.joined || user == nil:
			case p.owner != 0 && p.owner != user.UID && user.UID != foreign.Nobody().UID:
				t.Fatalf("seed %d: user %d sees the names of user %d", seed, p.owner, user.UID)
			default:
				narrowed++
			}
		}
	}
	if narrowed == 0 || hidden == 0 {
		t.Errorf("%d processes had one user's names, and %d were hidden; want some of each", narrowed, hidden)
	}
}
