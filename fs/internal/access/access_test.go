package access

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/refusal"
)

func TestControllers(t *testing.T) {
	if _, err := NewControllers("no-such-group-for-proffs"); refusal.CauseOf(err) != refusal.NotFound {
		t.Errorf("an unknown group: %v", err)
	}
	t.Setenv("SUDO_UID", "61003")
	c, err := NewControllers("61050")
	if err != nil {
		t.Fatal(err)
	}
	cases := map[Caller]bool{{}: true, {UID: 61003, GID: 1}: true, {UID: 61001, GID: 61050}: true, {UID: 61001}: false}
	if os.Geteuid() == 0 {
		member := exec.CommandContext(t.Context(), "/bin/sleep", "60")
		member.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61001, Gid: 1, Groups: []uint32{7, 61050}}}
		if err := member.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = member.Wait() })
		pid := int32(member.Process.Pid)
		cases[Caller{UID: 61001, GID: 1, PID: pid}] = true
		cases[Caller{UID: 61002, GID: 1, PID: pid}] = false // the PID is someone else's
	}
	for caller, want := range cases {
		if got := c.Identify(caller).Controls; got != want {
			t.Errorf("%+v controls: %v, want %v", caller, got, want)
		}
	}
}

func sized(n int) func() (int, error) { return func() (int, error) { return n, nil } }

func TestQuotaBoundsFilesAndBytes(t *testing.T) {
	p := newPool(limits{each: limit{4, 100, 1}, all: limit{6, 250, 2}, unit: func() int { return 1 }, wait: time.Minute})
	var held []func()
	for i, c := range []struct {
		uid  uint32
		cost Cost
		size int
		ok   bool
	}{
		{1, Query, 200, true}, // the one that crosses the limit
		{1, Query, 1, false},
		{1, Light, 1, true},
		{2, Query, 1, true}, {2, Query, 1, true}, {2, Query, 1, true}, {2, Query, 1, true},
		{2, Query, 1, false}, // a user's files
		{3, Query, 1, false}, // everyone's
		{2, Light, 1, true},
		{2, Light, 1, false},
	} {
		release, err := p.hold(t.Context(), c.uid, c.cost, sized(c.size))
		if (err == nil) != c.ok {
			t.Fatalf("open %d: %v", i, err)
		}
		if err == nil {
			held = append(held, release)
		}
	}
	func() {
		defer func() { _ = recover() }()
		for _, release := range held {
			release()
			release()
		}
		_, _ = p.hold(t.Context(), 1, Query, func() (int, error) { panic("in a query") })
	}()
	if len(p.users) != 0 || p.all.files != 0 || len(p.all.querySlots) != 0 {
		t.Errorf("left over: %d users, %+v", len(p.users), p.all)
	}
}

func TestASlowUserTakesOneTurn(t *testing.T) {
	p := newPool(limits{each: limit{9, 9, 1}, all: limit{9, 9, 2}, unit: func() int { return 1 }, wait: time.Second})
	running, finish := make(chan struct{}), make(chan struct{})
	var slow sync.WaitGroup
	slow.Go(func() {
		_, _ = p.hold(t.Context(), 1, Query, func() (int, error) { close(running); <-finish; return 0, nil })
	})
	<-running
	if _, err := p.hold(t.Context(), 1, Query, sized(0)); refusal.CauseOf(err) != refusal.Busy {
		t.Errorf("the same user's second query: %v", err)
	}
	if _, err := p.hold(t.Context(), 1, Light, sized(0)); err != nil {
		t.Errorf("the same user's light file: %v", err)
	}
	if _, err := p.hold(t.Context(), 2, Query, sized(0)); err != nil {
		t.Errorf("another user's query: %v", err)
	}
	close(finish)
	slow.Wait()
}

func TestOneHugeReportLeavesRoomForOthers(t *testing.T) {
	p := newPool(limits{each: limit{9, 100, 1}, all: limit{9, 200, 2}, unit: func() int { return 1 }, wait: time.Minute})
	for i, c := range []struct {
		uid uint32
		ok  bool
	}{{1, true}, {1, false}, {2, true}, {3, false}} {
		if _, err := p.hold(t.Context(), c.uid, Query, sized(1000)); (err == nil) != c.ok {
			t.Errorf("open %d: %v", i, err)
		}
	}
}
