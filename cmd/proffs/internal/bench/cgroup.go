package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// memoryCgroup limits the memory of a daemon, in either version of cgroups.
type memoryCgroup struct {
	dir      string
	version1 bool
}

// memoryCgroupOf returns the one that goes with a directory of temporary files and a setting. It need not exist.
func memoryCgroupOf(scratch string, memory int) memoryCgroup {
	const mount, version1Mount = "/sys/fs/cgroup", "/sys/fs/cgroup/memory"
	name := fmt.Sprintf("%s-%dM", filepath.Base(scratch), memory)
	if _, err := os.Stat(version1Mount + "/memory.limit_in_bytes"); err == nil {
		return memoryCgroup{filepath.Join(version1Mount, name), true}
	}
	return memoryCgroup{dir: filepath.Join(mount, name)}
}

// create makes it, with a hard limit and no swap.
func (c memoryCgroup) create(limit int) {
	check(os.Mkdir(c.dir, 0o755))
	limitFile, swapFile := "memory.max", "memory.swap.max"
	if c.version1 {
		limitFile, swapFile = "memory.limit_in_bytes", "memory.swappiness"
	}
	check(os.WriteFile(filepath.Join(c.dir, limitFile), []byte(strconv.Itoa(limit)), 0))
	check(os.WriteFile(filepath.Join(c.dir, swapFile), []byte("0"), 0))
}

// launcher starts a command line that is to run in it. That leads a session, as a service or a mount in the background does.
// The scheduler then weighs it against the loads together, and not against each of their threads.
func (c memoryCgroup) launcher() []string {
	return []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec setsid "$@"`, c.dir}
}

// unreclaimableMB returns what is charged to it, less the page cache.
func (c memoryCgroup) unreclaimableMB() float64 {
	read := func(name string) string { return string(must(os.ReadFile(filepath.Join(c.dir, name)))) }
	usageFile := "memory.current"
	if c.version1 {
		usageFile = "memory.usage_in_bytes"
	}
	bytes := must(strconv.Atoi(strings.TrimSpace(read(usageFile))))
	for line := range strings.Lines(read("memory.stat")) {
		var key string
		var value int
		if _, _ = fmt.Sscan(line, &key, &value); key == "active_file" || key == "inactive_file" {
			bytes -= value
		}
	}
	return float64(bytes) / (1 << 20)
}

func (c memoryCgroup) remove() {
	if err := os.Remove(c.dir); !errors.Is(err, fs.ErrNotExist) {
		check(err)
	}
}
