package main

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// catch is signal.Notify for the signals that we did not inherit as ignored, as from nohup. Catching one of those would
// reset it to its default action in a child.
func catch(signals chan<- os.Signal, wanted ...os.Signal) {
	for _, s := range wanted {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
}

// forward passes signals on to a child until the channel closes. Those that a terminal sends have reached it already.
func forward(signals <-chan os.Signal, child *os.Process) {
	for s := range signals {
		if typed := (s == unix.SIGINT || s == unix.SIGQUIT) && inForeground(); !typed {
			_ = child.Signal(s) // it may have exited
		}
	}
}

// inForeground reports whether a terminal's Ctrl-C goes to our process group.
func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal)
	group, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
