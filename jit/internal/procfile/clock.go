package procfile

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/internal/code"
)

// readClock cannot fail: every kernel has the clocks that it is called with.
func readClock(clock int32) int64 {
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		panic(err)
	}
	return now.Nano()
}

// sinceBoot converts CLOCK_BOOTTIME to CLOCK_MONOTONIC. The result is early if the machine has been suspended since.
func sinceBoot(t time.Duration) code.Time {
	now := code.Now()
	return now - code.Time(readClock(unix.CLOCK_BOOTTIME)-int64(t))
}

// TimestampLag is the most by which a file's mtime and ctime lag behind a write. They come from CLOCK_REALTIME_COARSE,
// which moves once per kernel tick. The CPU that updates it may stall for five ticks before another takes over.
func TimestampLag() code.Time {
	var tick unix.Timespec
	if err := unix.ClockGetres(unix.CLOCK_REALTIME_COARSE, &tick); err != nil {
		panic(err)
	}
	return code.Time(7 * tick.Nano())
}
