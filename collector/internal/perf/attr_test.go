package perf

import (
	"testing"

	"golang.org/x/sys/unix"
)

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
