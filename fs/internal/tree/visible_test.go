package tree

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proffs/proffs/collector/refusal"
	"github.com/proffs/proffs/collector/view"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/testdata/fake"
)

var (
	alice = access.Caller{UID: fake.Alice, GID: fake.Alice}
	bob   = access.Caller{UID: fake.Bob, GID: fake.Bob}
)

func shared(v func() view.View) *Tree {
	c := fake.With(v())
	c.Views["probe"] = c.Views["default"]
	return over(c)
}

// What Alice reads must be the same whether or not anyone else has run anything.
func TestOthersLeaveNoTrace(t *testing.T) {
	crowded, alone := shared(fake.Machine), shared(fake.AliceAlone)
	paths := append(find(t, crowded, root, ""), "process/2222/status", "process/Secret-passw/methods", "under/Cart/methods", "cgroup/%2FSecret/methods", "thread/pool/methods",
		"against/ago/1s/methods", "against/ago/1s/flame.svg", "against/process/2000/programs", "against/process")
	for _, name := range paths {
		got := show(crowded, alice, name)
		if strings.Contains(got, "secret") && !strings.Contains(name, "secret") {
			t.Errorf("%s shows:\n%s", name, got)
		}
		if want := show(alone, alice, name); got != want && name != "status" && name != "error" {
			t.Errorf("%s is\n%s\nbut without the others\n%s", name, got, want)
		}
	}
	if got := show(crowded, alice, "samples"); got != "70\n" {
		t.Errorf("Alice has %q samples, want 70", got)
	}
	if got := show(crowded, alice, "counters/probe/status") + show(crowded, alice, "counters/probe/methods"); strings.Contains(got, "77") || !strings.Contains(got, "lost samples") {
		t.Errorf("Alice should know of the loss, but not its size:\n%s", got)
	}
	if got := show(crowded, alice, "jit"); got != "150/\n" {
		t.Errorf("Alice's jit/ lists %q", got)
	}
	if got := show(crowded, bob, "process/2222/status"); !strings.Contains(got, "secret-idle") {
		t.Errorf("Bob cannot see his own process: %s", got)
	}
}

func TestPrivateFiles(t *testing.T) {
	files := shared(fake.Machine)
	for _, name := range strings.Fields("ctl log sessions sessions/before sessions/none counters/default/ctl counters/default/count vs/before vs/none/methods vs/before/process/matmul/methods " +
		"against/session/before against/session/none/methods against/session/before/process/matmul/methods") {
		if _, err := open(files, alice, name); refusal.CauseOf(err) != refusal.Denied {
			t.Errorf("%s: %v, want a denial", name, err)
		}
	}
	// A node that root looked up can reach another user, as a working directory does.
	for _, name := range []string{"ctl", "sessions/before/counters/default/methods", "jit/2000/code", "vs/before/methods", "against/session/before/methods"} {
		node, err := findFile(files.Root(), name)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := files.Open(t.Context(), alice, node); err == nil {
			t.Errorf("Alice read root's %s", name)
		}
		if _, err := files.OpenControl(alice, node); refusal.CauseOf(err) != refusal.Denied {
			t.Errorf("Alice writing %s: %v", name, err)
		}
	}
}

func TestErrorIsEachUsersLatestFailure(t *testing.T) {
	files := shared(fake.Machine)
	show(files, root, "vs/befor/methods")
	show(files, alice, "log")
	show(files, root, "methods")
	show(files, root, "process/.git")
	for by, want := range map[access.Caller]string{
		root:  "counters/default/vs/befor/methods: no session \"befor\"; did you mean before?\n",
		alice: "log: this is for root, the user who mounted proffs and its configured group; use sudo\n",
		bob:   "",
	} {
		if got := show(files, by, "error"); got != want {
			t.Errorf("uid %d has %q, want %q", by.UID, got, want)
		}
	}
	for uid := range uint32(3 * maxFailureUsers) {
		show(files, access.Caller{UID: 100000 + uid}, "log")
	}
	if kept := len(files.failures.latest); kept > maxFailureUsers || show(files, root, "error") == "" {
		t.Errorf("%d failures are kept, and root's is %q", kept, show(files, root, "error"))
	}
}

func TestRootStatus(t *testing.T) {
	var keys []string
	for line := range strings.Lines(show(shared(fake.Machine), root, "status")) {
		keys = append(keys, strings.Fields(line)[0])
	}
	want := strings.Fields("pid version uptime cpu_seconds memory_bytes memory_limit_bytes session_dir export_url jit history state event hz history_from samples unknown ambiguous truncated")
	if !slices.Equal(keys, want) {
		t.Errorf("got %v, want %v", keys, want)
	}
}

func TestOneUserCannotFillTheDaemon(t *testing.T) {
	files := shared(fake.Machine)
	node, err := findFile(files.Root(), "samples")
	if err != nil {
		t.Fatal(err)
	}
	for opened := 0; err == nil; opened++ {
		if _, err = files.Open(t.Context(), alice, node); opened > 1000 {
			t.Fatal("there is no limit")
		}
	}
	if got := show(files, alice, "error"); !strings.Contains(got, "close some") {
		t.Errorf("Alice's error is %q", got)
	}
	if got := fmt.Sprint(show(files, bob, "samples"), show(files, root, "samples")); got != "20\n100\n" {
		t.Errorf("Bob and root read %q", got)
	}
}
