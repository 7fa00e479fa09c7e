package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/proffs/proffs/cmd/proffs/internal/config"
)

// Go cannot fork, so the daemon is a second `proffs mount`. Its standard input is the config, which may have come from
// a pipe that only the first could read. It answers on a pipe with readyWord, or with the reason it cannot start.
const (
	answerDescriptor = 3
	readyWord        = "ready"
)

// detach starts the daemon and waits for its answer. A nil log is none.
func detach(f mountFlags, settings *config.File, log *os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := closeInheritedOnExec(); err != nil {
		return err
	}
	if err := os.Unsetenv(notifyVariable); err != nil {
		return err
	}
	answers, answerer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answers.Close()
	daemon := exec.Command(self, f.daemonArguments()...)
	daemon.Dir = "/"
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	daemon.Stdin = strings.NewReader(settings.Text())
	daemon.ExtraFiles = []*os.File{answerer}
	if log != nil {
		daemon.Stderr = log
	}
	err = daemon.Start()
	answerer.Close()
	if err != nil {
		return fmt.Errorf("starting the daemon: %w", err)
	}
	answer, err := io.ReadAll(answers)
	if err != nil || string(answer) == readyWord {
		return err
	}
	ended := daemon.Wait()
	if len(answer) == 0 {
		return fmt.Errorf("the daemon died while starting (%w); add --foreground to see why", ended)
	}
	return errors.New(string(answer))
}

func (f mountFlags) daemonArguments() []string {
	arguments := []string{"mount", "--detached"}
	if f.paused {
		arguments = append(arguments, "--paused")
	}
	if f.config != "" {
		arguments = append(arguments, "--config", string(f.config))
	}
	if f.sessionDir != "" {
		arguments = append(arguments, "--session-dir", string(f.sessionDir))
	}
	return append(arguments, string(f.dir))
}

// closeInheritedOnExec keeps our inherited descriptors out of the daemon, where they would hold a lock or a pipeline
// for months.
func closeInheritedOnExec() error {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return fmt.Errorf("%w; proffs needs /proc to be mounted", err)
	}
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return nil
}

// serveDetached is the daemon's side of detach.
func serveDetached(f mountFlags) error {
	syscall.CloseOnExec(answerDescriptor)
	caller := os.NewFile(answerDescriptor, "answer")
	answer := func(text string) { // only the first answer is sent, and the caller may have gone
		_, _ = caller.WriteString(text)
		caller.Close()
	}
	settings, err := config.Read(string(f.config), os.Stdin)
	if err == nil {
		err = serve(f, settings, os.Stderr, func() { answer(readyWord) })
	}
	if err != nil {
		answer(err.Error())
	}
	return err
}
