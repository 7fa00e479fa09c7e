package collector

import "time"

// Window is the part of a counter's past that one read needs.
type Window struct {
	From, To time.Time // To is excluded; the zero time leaves that end open
	// ActivityOnly asks only for when each process ran: no stack, thread or CPU. That is quick over days, and keeps finer times.
	ActivityOnly bool
}
