package procfile

import (
	"fmt"
	"time"
)

const (
	// RetryDelay is how soon a source that has left bytes unread asks to be refreshed again.
	RetryDelay = 10 * time.Millisecond

	liveBudget = 250 * time.Millisecond
	exitBudget = 10 * time.Second
)

// Deadline is when a refresh must stop reading. The one after the exit is the last, so it gets longer.
func Deadline(exited bool) time.Time {
	if exited {
		return time.Now().Add(exitBudget)
	}
	return time.Now().Add(liveBudget)
}

// CheckBacklog refuses a file that has more than a limit of unread bytes. The size alone is no fault, as the file of a
// process that runs for months grows for months.
func (f *File) CheckBacklog(unread, limit int64) error {
	if unread > limit {
		return fmt.Errorf("ignored %s: it is too large, with %d MiB to read and a limit of %d MiB", f.Path, unread>>20, limit>>20)
	}
	return nil
}
