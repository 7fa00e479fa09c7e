package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/proffs/proffs/fs"
)

// mapFlags is the values of `cat --aot NAME=PATH`.
type mapFlags []struct{ name, path string }

func (*mapFlags) String() string { return "" }

func (*mapFlags) Type() string { return "map" }

func (m *mapFlags) Set(value string) error {
	name, file, _ := strings.Cut(value, "=")
	if name == "" || file == "" {
		return errors.New("give a name and a file, as in --aot prod=app.map")
	}
	if rest, ok := strings.CutPrefix(file, "~/"); ok { // shells leave it alone in the middle of a flag
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		file = filepath.Join(home, rest)
	}
	for _, earlier := range *m {
		if earlier.name == name {
			return fmt.Errorf("%q already names %s; give each map a name of its own", name, earlier.path)
		}
	}
	*m = append(*m, mapFlags{{name, file}}...)
	return nil
}

func (m mapFlags) open(tree *fs.Tree) error {
	for _, flag := range m {
		line := progressLine{to: io.Discard, label: flag.name, due: time.Now().Add(progressInterval)}
		if isTerminal(os.Stderr) {
			line.to = os.Stderr
		}
		err := tree.OpenMap(flag.name, flag.path, line.show)
		line.erase()
		if err != nil {
			return fmt.Errorf("--aot: %w", err)
		}
	}
	return nil
}
