package code

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestNowIsTheMonotonicClock(t *testing.T) {
	var kernel unix.Timespec
	before, err, after := Now(), unix.ClockGettime(unix.CLOCK_MONOTONIC, &kernel), Now()
	if now := Time(kernel.Nano()); err != nil || now < before || now > after {
		t.Errorf("the kernel says %d (%v) between %d and %d", now, err, before, after)
	}
}
