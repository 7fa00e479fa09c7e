package foreign

import (
	"errors"
	"fmt"
	"os"
	"strconv"
)

// LivingThread returns the id under which /proc and process_vm_readv show a process's memory and files. That is its
// PID, unless its main thread has exited before the others; then it is the id of one of those.
func LivingThread(pid int) int {
	if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); !errors.Is(err, os.ErrNotExist) {
		return pid
	}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // a process that has gone has none
	for _, thread := range threads {
		tid, badName := strconv.Atoi(thread.Name())
		if _, err := os.Readlink("/proc/" + thread.Name() + "/exe"); err == nil && badName == nil {
			return tid
		}
	}
	return pid
}
