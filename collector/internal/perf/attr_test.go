package perf

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/testdata/need"
)

func TestTheTrialOfBuildIDsGetsAnAnswer(t *testing.T) {
	features, err := Probe(0)
	need.That(t, err == nil && features.buildIDs, "perf events with build ids")
	// A sound kernel flags the record of the event that asked, and a faulty one the next event's too.
	if flagged, err := tryBuildID(); err != nil || flagged != 1 && flagged != 2 {
		t.Errorf("%d records have a build id: %v", flagged, err)
	} else if stray := buildIDFlagLeaks(); stray != (flagged == 2) {
		t.Errorf("%d records have a build id, yet stray is %t", flagged, stray)
	}
}

func TestBuildIDsAreNotAskedForWhereTheyHarmOthers(t *testing.T) {
	for name, c := range map[string]struct {
		target      Target
		stray, want bool
	}{
		"a sound kernel":      {Target{}, false, true},
		"the whole machine":   {Target{}, true, false},
		"someone's processes": {Target{Threads: []int32{7}}, true, false},
		"our own command":     {Target{Threads: []int32{7}, FromExec: true}, true, true},
	} {
		attr := trackerAttr(c.target, Features{buildIDs: true, buildIDLeaks: c.stray})
		if got := attr.Bits&bitBuildID != 0; got != c.want {
			t.Errorf("%s: asks %t, want %t", name, got, c.want)
		}
	}
}

func TestAGuestsAddressIsNotTheHosts(t *testing.T) {
	for mode, guest := range map[uint16]bool{
		unix.PERF_RECORD_MISC_GUEST_KERNEL: true, unix.PERF_RECORD_MISC_GUEST_USER: true, unix.PERF_RECORD_MISC_KERNEL: false,
	} {
		var s Sample
		if !makeRecord(unix.PERF_RECORD_SAMPLE, mode, 0xffffffff81000000, 1, 2, 3).Sample(Layout{}, &s) ||
			s.InGuest != guest || (s.IP == 0) != guest || !s.InKernel {
			t.Errorf("mode %d gives %+v", mode, s)
		}
	}
}

func TestLeavingTheKernelOutLeavesAHypervisorOutToo(t *testing.T) {
	for _, noKernel := range []bool{false, true} {
		attr := Sampling{NoKernel: noKernel}.attr(Source{}, Features{})
		if excluded := attr.Bits&unix.PerfBitExcludeHv != 0; excluded != noKernel {
			t.Errorf("without the kernel is %t, and without a hypervisor %t", noKernel, excluded)
		}
	}
}

func TestSamplesThatTheHardwareDroppedHaveNoEventID(t *testing.T) {
	if lost, ok := makeRecord(unix.PERF_RECORD_LOST_SAMPLES, 0, 7, 1, 2, 3).LostSamples(); lost != 7 || !ok {
		t.Errorf("got %d, %t", lost, ok)
	}
}
