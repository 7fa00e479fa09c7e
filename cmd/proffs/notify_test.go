package main

import (
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// serviceManager is the socket that NOTIFY_SOCKET names.
type serviceManager struct {
	*net.UnixConn
	path string
	t    *testing.T
}

func newServiceManager(t *testing.T) serviceManager {
	path := OpenDir(t) + "/notify"
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path})
	Must(t, err)
	t.Cleanup(func() { socket.Close() })
	return serviceManager{socket, path, t}
}

func (s serviceManager) hears(want string) {
	s.t.Helper()
	Must(s.t, s.SetReadDeadline(time.Now().Add(hangTimeout)))
	message := make([]byte, 100)
	n, err := s.Read(message)
	Must(s.t, err)
	if string(message[:n]) != want {
		s.t.Fatalf("heard %q, want %q", message[:n], want)
	}
}

// heardNothing sends a mark, before which anything said already would arrive.
func (s serviceManager) heardNothing() {
	s.t.Helper()
	_, err := s.WriteTo([]byte("mark"), s.LocalAddr())
	Must(s.t, err)
	s.hears("mark")
}

// It runs alone, since the mount would outlive umount in any mount namespace that another test made meanwhile.
func TestForegroundDaemonAnnouncesItself(t *testing.T) {
	for name, end := range map[string]func(*Mount){
		"signal":   func(m *Mount) { m.Daemon.Signal(syscall.SIGTERM) },
		"shutdown": func(m *Mount) { m.Ctl("shutdown") },
		"umount":   func(m *Mount) { Must(m.t, syscall.Unmount(m.Dir, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			manager := newServiceManager(t)
			idle := StartChild(t, exec.Command("sleep", "infinity"))
			m := MountWith(t, Setup{PIDs: []int{idle.PID}, Env: []string{notifyVariable + "=" + manager.path}})
			manager.hears("READY=1")
			if pid := m.Status("status")["pid"]; pid != strconv.Itoa(m.Daemon.PID) {
				t.Errorf("the daemon is %s, not the process that was started", pid)
			}
			manager.heardNothing()
			end(m)
			manager.hears("STOPPING=1")
			m.Daemon.Wait()
		})
	}
}

// In another service's script, proffs must not speak for that service, nor keep it from speaking.
func TestOnlyAServingForegroundDaemonAnnounces(t *testing.T) {
	t.Parallel()
	manager := newServiceManager(t)
	seen := ShellInNamespace(t, `
		export NOTIFY_SOCKET=$1
		proffs mount --session-dir sessions prof
		daemon=$(awk '$1 == "pid" { print $2; exit }' prof/status)
		if proffs mount --foreground --session-dir sessions prof; then exit 1; fi
		umount prof
		while [ -e /proc/$daemon ]; do sleep 0.05; done
		proffs run -- printenv NOTIFY_SOCKET`, manager.path)
	if strings.TrimSpace(seen) != manager.path {
		t.Errorf("the command of `run` saw %q", seen)
	}
	manager.heardNothing()
}
