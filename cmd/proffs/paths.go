package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

const rootSessionDir = "/var/lib/proffs"

// pathFlag is a flag whose value is made absolute, so that it outlasts a change of directory.
type pathFlag string

func (p *pathFlag) String() string { return string(*p) }

func (*pathFlag) Type() string { return "path" }

func (p *pathFlag) Set(path string) error {
	if path == "" {
		return errors.New("the path is empty") // most likely an unset variable, which must not mean this directory
	}
	absolute, err := filepath.Abs(path)
	*p = pathFlag(absolute)
	return err
}

func addSessionDirFlag(command *cobra.Command, dir *pathFlag) {
	command.Flags().Var(dir, "session-dir", "keep sessions in `DIR` (default "+rootSessionDir+" for root, else $XDG_STATE_HOME/proffs)")
	cobra.CheckErr(command.MarkFlagDirname("session-dir"))
}

// sessionDir returns the directory that was chosen, or else this user's default.
func sessionDir(chosen string) (string, error) {
	if chosen != "" {
		return chosen, nil
	}
	if os.Geteuid() == 0 {
		return rootSessionDir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) { // the XDG specification ignores a relative one
		return filepath.Join(state, "proffs"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no place for sessions: %w; give --session-dir", err)
	}
	return filepath.Join(home, ".local", "state", "proffs"), nil
}

// isInside reports whether a path, which need not exist, leads to dir or below it.
func isInside(path, dir string) bool {
	target, err := os.Stat(dir)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, target) {
			return true
		}
	}
	return false
}

// firstEntry names something in a directory, unless it is empty or cannot be listed.
func firstEntry(dir string) (name string, found bool) {
	listing, err := os.Open(dir)
	if err != nil {
		return "", false
	}
	defer listing.Close()
	names, err := listing.Readdirnames(1)
	if err != nil {
		return "", false
	}
	return names[0], true
}

// checkWritable neither creates nor truncates the file, so that an earlier profile survives a command that cannot
// start.
func checkWritable(file string) error {
	info, err := os.Stat(file)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return unix.Access(filepath.Dir(file), unix.W_OK|unix.X_OK)
	case err != nil:
		return errors.Unwrap(err)
	case info.IsDir():
		return unix.EISDIR
	}
	return unix.Access(file, unix.W_OK)
}

// checkCreatableIn checks that a file can be made in dir, which is itself made if it is missing.
func checkCreatableIn(dir string) error {
	err := unix.Access(dir+"/.", unix.W_OK|unix.X_OK)
	if errors.Is(err, os.ErrNotExist) && dir != filepath.Dir(dir) {
		return checkCreatableIn(filepath.Dir(dir))
	} else if err != nil {
		return fmt.Errorf("cannot write in %s: %w; give another --session-dir", dir, err)
	}
	return nil
}
