package procs

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/collector/internal/perf"
)

// tick is the unit of times in /proc, on every architecture that we build for.
const tick = Time(10 * time.Millisecond)

func procPath(pid int32, file string) string { return "/proc/" + strconv.Itoa(int(pid)) + "/" + file }

// stat is what we use of /proc/PID/stat.
type stat struct {
	name   string
	ppid   int32
	born   Time
	zombie bool
}

func readStat(pid int32) (stat, error) {
	text, err := os.ReadFile(procPath(pid, "stat"))
	if err != nil {
		return stat{}, err
	}
	s, err := parseStat(string(text))
	// /proc counts from boot, with the time spent suspended.
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) // cannot fail for this clock
	s.born -= (Time(sinceBoot.Nano()) - perf.Now() + tick/2) / tick * tick
	return s, err
}

func parseStat(text string) (stat, error) {
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 20 {
		return stat{}, fmt.Errorf("unexpected stat line %q", text)
	}
	ppid, badParent := strconv.ParseInt(fields[1], 10, 32)
	ticks, badStart := strconv.ParseInt(fields[19], 10, 64)
	// A leader that has exited shows as a zombie while its other threads run on.
	zombie := (fields[0] == "Z" || fields[0] == "X") && (fields[17] == "1" || fields[17] == "0")
	return stat{text[open+1 : end], int32(ppid), Time(ticks) * tick, zombie}, errors.Join(badParent, badStart)
}

// status is what we use of /proc/PID/status.
type status struct {
	tgid    int32
	uid     uint32
	private bool  // its owner may not inspect it, as after a setuid exec
	nsPID   int32 // 0 unless it is in a deeper namespace than ours
	// hasMemory is false of a kernel thread, and of a process that is exiting.
	hasMemory bool
	maySetUID bool // it has CAP_SETUID in its user namespace
}

func readStatus(pid int32) (status, error) {
	path := procPath(pid, "status")
	info, err := os.Stat(path) // before the read, so that hasMemory also holds for the file's owner
	if err != nil {
		return status{}, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return status{}, err
	}
	s, err := parseStatus(string(text))
	// The kernel gives root the files of a process that is not dumpable.
	s.private = s.private || info.Sys().(*syscall.Stat_t).Uid != s.uid || (s.maySetUID && s.uid != 0 && !inOtherUserNamespace(pid))
	return s, err
}

func inOtherUserNamespace(pid int32) bool {
	ours, _ := os.Readlink("/proc/self/ns/user") // a kernel without them has neither link
	its, err := os.Readlink(procPath(pid, "ns/user"))
	return err == nil && its != ours
}

func parseStatus(text string) (status, error) {
	var s status
	hasOwner := false
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		switch key {
		case "VmSize":
			s.hasMemory = true
		case "CapPrm":
			capabilities, err := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
			s.maySetUID = err != nil || capabilities&(1<<unix.CAP_SETUID) != 0
		}
		if key != "Tgid" && key != "Uid" && key != "NSpid" {
			continue
		}
		var numbers []uint32
		for _, word := range strings.Fields(value) {
			n, err := strconv.ParseUint(word, 10, 32)
			if err != nil {
				return status{}, fmt.Errorf("unexpected status line %q", line)
			}
			numbers = append(numbers, uint32(n))
		}
		switch {
		case key == "Tgid" && len(numbers) == 1:
			s.tgid = int32(numbers[0])
		case key == "Uid" && len(numbers) == 4:
			s.uid, s.private, hasOwner = numbers[0], numbers[0] != numbers[1] || numbers[0] != numbers[2], true
		case key == "NSpid" && len(numbers) > 1:
			s.nsPID = int32(numbers[len(numbers)-1])
		}
	}
	if !hasOwner {
		return status{}, errors.New("the status has no Uid line")
	}
	return s, nil
}

// numbered lists the entries of a directory that are numbers. One that has gone has none.
func numbered(path string) []int32 {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	var ids []int32
	for _, name := range names {
		if id, err := strconv.ParseInt(name, 10, 32); err == nil {
			ids = append(ids, int32(id))
		}
	}
	return ids
}
