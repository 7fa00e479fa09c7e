package containers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/jit/foreign"
)

const (
	// maxFileBytes is room for a list of some thousands of containers.
	maxFileBytes    = 4 << 20
	maxCmdlineBytes = 64 << 10
)

// files is the runtimes' files as one process sees them.
type files struct {
	root  string
	user  foreign.User
	hints []string // paths that a supervisor works in or was given; nil for the usual directories

	unsettled bool // a later look may find more
}

// machineFiles goes through process 1, which is the host's even in a container that shares the host's PID namespace.
func machineFiles() *files {
	const host = "/proc/1/root"
	if _, err := os.Stat(host); err != nil { // only root may look there
		return &files{root: "/"}
	}
	return &files{root: host}
}

func supervisorFiles(pid int32) (*files, error) {
	user, err := foreign.UserOf(int(pid))
	if err != nil {
		return nil, err
	}
	proc := fmt.Sprintf("/proc/%d/", pid)
	cwd, err := os.Readlink(proc + "cwd")
	if err != nil {
		return nil, err
	}
	cmdline, err := os.Open(proc + "cmdline")
	if err != nil {
		return nil, err
	}
	defer cmdline.Close()
	arguments, err := io.ReadAll(io.LimitReader(cmdline, maxCmdlineBytes))
	return &files{root: proc + "root", user: user, hints: append([]string{cwd}, strings.Split(string(arguments), "\x00")...)}, err
}

// directories returns where to look: the usual places, or for a supervisor what its hints have before the marker.
func (f *files) directories(marker string, usual ...string) []string {
	if f.hints == nil {
		return usual
	}
	return before(marker, f.hints)
}

// before returns a few of the distinct beginnings that absolute paths have before a marker.
func before(marker string, paths []string) (dirs []string) {
	const most = 4
	for _, path := range paths {
		if dir, _, found := strings.Cut(path, marker); found && strings.HasPrefix(dir, "/") && len(dirs) < most && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// decode reports whether a file is there, is small enough, and could be parsed.
func (f *files) decode(path string, parse func(*json.Decoder) error) bool {
	err := f.read(path, parse)
	f.unsettled = f.unsettled || foreign.Passing(err)
	return err == nil
}

func into[T any](value *T) func(*json.Decoder) error {
	return func(d *json.Decoder) error { return d.Decode(value) }
}

func (f *files) read(path string, parse func(*json.Decoder) error) error {
	root, err := foreign.Locate(f.root)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	file, err := f.user.Open(path, func(bool) (int, error) { return foreign.LocateIn(root, path) })
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := foreign.NewReader(file)
	if err != nil {
		return err
	}
	// A supervisor may work in another user's directory.
	if info, err := reader.Stat(); f.hints != nil && (err != nil || info.Sys().(*syscall.Stat_t).Uid != f.user.UID) {
		return cmp.Or(err, fs.ErrPermission)
	}
	return parse(json.NewDecoder(io.NewSectionReader(reader, 0, maxFileBytes)))
}
