package signals

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhichSignalsTerminate(t *testing.T) {
	for _, test := range []struct {
		signal syscall.Signal
		alsoIn string
		want   bool
	}{
		{syscall.SIGKILL, "", true}, {syscall.SIGQUIT, "", true}, {syscall.SIGALRM, "", true}, {64, "", true},
		{syscall.SIGINT, "SigCgt", true}, {syscall.SIGTERM, "SigCgt", true},
		{syscall.SIGINT, "SigBlk", false}, {syscall.SIGTERM, "SigIgn", false},
		{syscall.SIGURG, "SigCgt", false}, {syscall.SIGALRM, "SigCgt", false}, {syscall.SIGHUP, "SigCgt", false},
		{syscall.SIGCHLD, "", false}, {syscall.SIGTSTP, "", false},
	} {
		for _, pending := range []string{"SigPnd", "ShdPnd"} {
			status := fmt.Sprintf("%s:\t%016x\n%s:\t%016[2]x\n", pending, setOf(test.signal), test.alsoIn)
			if got := parse(status).Terminating(); got != test.want {
				t.Errorf("%q: terminating is %t", status, got)
			}
		}
	}
}

func TestAnOrdinaryExitOfSeveralThreadsIsNoKill(t *testing.T) {
	for pending, want := range map[string]bool{"SigPnd": false, "ShdPnd": true} {
		if s := parse("FDSize:\t0\n" + pending + ":\t0000000000000100\n"); !s.Exiting || s.Terminating() != want {
			t.Errorf("SIGKILL in %s: %+v", pending, s)
		}
	}
}

func TestAThreadThatProcDoesNotShowWaitsAMinuteAfterASignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupted := make(chan struct{})
		hidden, stopHidden := Watch(0, interrupted)
		defer stopHidden()
		shown, stopShown := Watch(int32(os.Getpid()), interrupted)
		defer stopShown()
		time.Sleep(time.Hour)
		close(interrupted)
		since := time.Now()
		<-hidden.Done()
		if waited := time.Since(since); waited < hiddenTimeout || waited > hiddenTimeout+slowestPoll {
			t.Errorf("it waited %v", waited)
		}
		if time.Sleep(hiddenTimeout); shown.Err() != nil {
			t.Error("a thread with no pending signal was given up")
		}
	})
}

func FuzzStatus(f *testing.F) {
	f.Add("Name:\tsh\nFDSize:\t0\nSigPnd:\t0000000000000100\nSigCgt:\t0000000000010002\n")
	f.Fuzz(func(t *testing.T, status string) {
		if s := parse(status + "\nSigBlk:\tffffffffffffffff\n"); s.Terminating() {
			t.Errorf("%+v is terminating with every signal blocked", s)
		}
	})
}
