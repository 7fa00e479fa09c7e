package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proffs/proffs/fs"
)

const (
	extensions   = ".svg .pprof .folded .json .txt"
	terminalRows = 20
)

// reports is what `proffs run` writes when its command ends. Both reports are paths in the default counter.
type reports struct {
	shown        string // goes to stderr
	stored, file string // goes to the file, if there is one
}

// planReports checks --report and -o. The file gets the report's view, in the format of its extension.
func planReports(tree *fs.Tree, report, file string) (reports, error) {
	report = strings.Trim(path.Clean(report), "/")
	if err := tree.CheckReport(report); err != nil {
		if report = path.Join(report, "methods"); tree.CheckReport(report) != nil { // a view alone means its methods
			return reports{}, fmt.Errorf("--report: %w", err)
		}
	}
	view, name := path.Split(report)
	if name == "flame.svg" || name == "pprof" {
		if file == "" {
			return reports{}, fmt.Errorf("--report: %s is not text; write it to a file with -o NAME.svg or -o NAME.pprof", name)
		}
		name = "methods"
	}
	r := reports{shown: view + name, file: file}
	if file == "" {
		return r, nil
	}
	table := strings.TrimSuffix(name, ".json")
	stored, known := map[string]string{
		".svg": "flame.svg", ".pprof": "pprof", ".folded": "stacks", ".json": table + ".json", ".txt": table,
	}[strings.ToLower(filepath.Ext(file))]
	if !known {
		return reports{}, fmt.Errorf("-o: the extension of %s names no format; use one of %s", file, extensions)
	}
	r.stored = view + stored
	if tree.CheckReport(r.stored) != nil {
		return reports{}, fmt.Errorf("-o: --report %s cannot be written as %s, as there is no file %s; use .txt", report, filepath.Ext(file), r.stored)
	}
	if err := checkWritable(file); err != nil {
		return reports{}, fmt.Errorf("-o: cannot write %s: %w; name a file in a directory that you can write", file, err)
	}
	return r, nil
}

// checkWritable touches nothing, so that a command which cannot start costs no earlier profile.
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

// write stores the file first: a closed stderr is fatal, and must not cost it.
func (r reports) write(tree *fs.Tree) error {
	const counter = "counters/default/"
	var storeErr error
	if r.file != "" {
		var content []byte
		if content, storeErr = tree.Read(counter + r.stored); storeErr == nil {
			storeErr = os.WriteFile(r.file, content, 0o666)
		}
	}
	text, err := tree.Read(counter + r.shown)
	if err == nil {
		if isTerminal(os.Stderr) && path.Ext(r.shown) != ".json" && path.Base(r.shown) != "status" {
			text = firstRows(text, terminalRows)
		}
		_, err = os.Stderr.Write(text)
	}
	return errors.Join(storeErr, err)
}

func isTerminal(f *os.File) bool {
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}

// firstRows keeps the notes, the header and the first rows of a table, and says what it left out.
func firstRows(table []byte, keep int) []byte {
	var kept []byte
	rows := 0
	for line := range bytes.Lines(table) {
		if line[0] != '#' {
			rows++
		}
		if rows <= keep {
			kept = append(kept, line...)
		}
	}
	if rows > keep {
		kept = fmt.Appendf(kept, "# the first %d rows of %d; -o FILE.txt has them all\n", keep, rows)
	}
	return kept
}
