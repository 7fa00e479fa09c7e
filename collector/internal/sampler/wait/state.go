package wait

import (
	"strings"

	"github.com/proffs/proffs/resolve"
)

// state names the innermost frame of a wait, which says why the thread is off the CPU.
func state(preempted bool, sites []*resolve.Site) string {
	if preempted {
		return "[runnable]"
	}
	for _, site := range sites {
		place := site.Place()
		if place.Tier != resolve.Kernel {
			break
		}
		if isDiskWait(place.Frames[0].Method) {
			return "[disk]"
		}
	}
	return "[sleep]"
}

// isDiskWait knows the callers of io_schedule too, since /proc leaves the scheduler's own frames out, and the waits
// for a journal, whose writing is another thread's.
func isDiskWait(function string) bool {
	switch function {
	case "folio_wait_bit_common", "folio_wait_bit", "wait_on_page_bit_common", "wait_on_page_bit", "bit_wait_io",
		"__wait_on_buffer", "submit_bio_wait", "blk_io_schedule", "blk_mq_get_tag", "rq_qos_wait", "balance_dirty_pages",
		"jbd2_log_wait_commit", "xlog_wait_on_iclog", "wb_wait_for_completion":
		return true
	}
	return strings.HasPrefix(function, "io_schedule")
}
