package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proffs/proffs/fs"
)

const (
	extensions   = ".svg .pprof .folded .json .txt"
	terminalRows = 20
	runCounter   = "counters/default/"
)

// reports is what `proffs run` writes when its command ends. Both reports are paths in the default counter.
type reports struct {
	shown        string // goes to stderr
	stored, file string // goes to the file, if there is one
}

// planReports checks --report and -o. The file gets the report's view, in the format of its extension.
func planReports(tree *fs.Tree, report, file string) (reports, error) {
	report = path.Clean("/" + report)[1:] // as CheckReport reads it, so that .. cannot lead the read elsewhere
	if err := tree.CheckReport(report); err != nil {
		if report = path.Join(report, "methods"); tree.CheckReport(report) != nil { // a view alone means its methods
			return reports{}, fmt.Errorf("--report: %w", err)
		}
	}
	view, name := path.Split(report)
	picture := "flame.svg"
	if name == "activity" || name == "activity.svg" {
		picture = "activity.svg"
	}
	if name == picture || name == "pprof" {
		if file == "" {
			return reports{}, fmt.Errorf("--report: %s is not text; write it to a file with -o NAME.svg or -o NAME.pprof", name)
		}
		if name = "methods"; picture == "activity.svg" {
			name = "activity"
		}
	}
	r := reports{shown: view + name, file: file}
	if file == "" {
		return r, nil
	}
	table := strings.TrimSuffix(name, ".json")
	stored, known := map[string]string{
		".svg": picture, ".pprof": "pprof", ".folded": "stacks", ".json": table + ".json", ".txt": table,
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

// checkBase refuses a comparison with a session of another event. It needs the counter, but none of its samples.
func (r reports) checkBase(tree *fs.Tree) error {
	view := path.Dir(r.shown)
	if steps := strings.Split(view, "/"); !slices.Contains(steps, "vs") && !slices.Contains(steps, "against") {
		return nil
	}
	if _, err := tree.Read(path.Join(runCounter, view, "tiers")); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

// write writes the file before stderr: a broken pipe on stderr kills the process, and the file must not be lost to
// that.
func (r reports) write(tree *fs.Tree) error {
	var storeErr error
	if r.file != "" {
		var content []byte
		if content, storeErr = tree.Read(runCounter + r.stored); storeErr == nil {
			storeErr = os.WriteFile(r.file, content, 0o666)
		}
	}
	text, err := tree.Read(runCounter + r.shown)
	if err == nil {
		if isTerminal(os.Stderr) && path.Ext(r.shown) != ".json" && path.Base(r.shown) != "status" {
			text = firstRows(text, terminalRows)
		}
		_, err = os.Stderr.Write(text)
	}
	return errors.Join(storeErr, err)
}
