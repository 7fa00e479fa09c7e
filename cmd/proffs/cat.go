package main

import (
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs"
)

func catCommand() *cobra.Command {
	var (
		dir  pathFlag
		maps mapFlags
	)
	command := &cobra.Command{
		Use:   "cat [flags] SESSION/PATH...",
		Short: "Read a saved session, the past or an AOT map, with no mount",
		Example: `  proffs cat previous/methods
  proffs cat after/process/nginx/vs/before/methods
  proffs cat past/last/1h/process/java/methods
  proffs cat ./from-staging.proffs/methods
  proffs cat --aot t=t.map --aot a=a.map aot/t/vs/a/kinds
  proffs cat --aot a=a.map previous/aot/a/coverage`,
		Args: needs(cobra.MinimumNArgs(1), "a file of a session, as in: proffs cat previous/methods"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			sessions, err := openSessions(dir)
			if err != nil {
				return nil, cobra.ShellCompDirectiveError
			}
			return completeSessions(sessions)
		},
		RunE: func(_ *cobra.Command, files []string) error {
			sessions, err := openSessions(dir)
			if err != nil {
				return err
			}
			tree := fs.OverSessions(sessions)
			if err := maps.open(tree); err != nil {
				return err
			}
			c := catPrinter{tree: tree, sessions: sessions, maps: maps, ownDir: dir == "" && os.Geteuid() != 0}
			return c.printAll(files)
		},
	}
	addSessionDirFlag(command, &dir)
	command.Flags().Var(&maps, "aot", "open a Leyden AOT map as aot/NAME, given as `NAME=PATH`; may be repeated")
	return command
}

func openSessions(chosen pathFlag) (*collector.Sessions, error) {
	dir, err := sessionDir(string(chosen))
	return collector.OpenSessions(dir), err
}

// catPrinter prints the arguments of `proffs cat`.
type catPrinter struct {
	tree     *fs.Tree
	sessions *collector.Sessions
	maps     mapFlags
	ownDir   bool // the sessions are in an ordinary user's default directory, not in root's
}

// printAll goes on after a file that it cannot read, as cat(1) does.
func (c catPrinter) printAll(files []string) (outcome error) {
	for _, file := range files {
		tree, at, err := c.find(file)
		var content []byte
		if err == nil {
			content, err = tree.Read(at)
		}
		if err != nil {
			printError(err)
			c.advise(file, at)
			outcome = exit{status: statusFailed}
		} else if _, err := os.Stdout.Write(content); err != nil {
			return err
		}
	}
	return outcome
}

// find returns the tree that has an argument, and its path there. A session's name comes before any other meaning, except that
// of aot/ when there are maps.
func (c catPrinter) find(file string) (tree *fs.Tree, at string, err error) {
	first, _, _ := strings.Cut(path.Clean("/" + file)[1:], "/")
	isSession := c.sessions.Has(first)
	if saved, rest, ok := cutSessionFile(file); ok && (!isSession || !strings.HasSuffix(first, sessionSuffix)) {
		name := filepath.Base(saved)
		tree := fs.OverSessions(c.sessions.WithFile(name, saved))
		return tree, path.Join("sessions", strings.ReplaceAll(url.PathEscape(name), ".", "%2E"), rest), c.maps.open(tree)
	}
	if first == "aot" && len(c.maps) > 0 || !isSession && (first == "aot" || first == "past") {
		return c.tree, file, nil
	}
	return c.tree, path.Join("sessions", file), nil
}

const sessionSuffix = ".proffs"

// cutSessionFile cuts a path after the first file on it that is named as a session is.
func cutSessionFile(file string) (saved, rest string, ok bool) {
	elements := strings.Split(file, "/")
	for i, element := range elements {
		saved = strings.Join(elements[:i+1], "/")
		if strings.HasSuffix(element, sessionSuffix) {
			if info, err := os.Stat(saved); err == nil && !info.IsDir() || errors.Is(err, os.ErrPermission) {
				return saved, path.Clean("/" + strings.Join(elements[i+1:], "/")), true
			}
		}
	}
	return "", "", false
}

// advise prints a hint for an argument that does not start with a session's name. at is its path in the tree.
func (c catPrinter) advise(file, at string) {
	name, _, _ := strings.Cut(path.Clean("/" + file)[1:], "/")
	if _, _, isFile := cutSessionFile(file); at == file || isFile || c.sessions.Has(name) {
		return
	}
	if hint := catHint(file); hint != "" {
		printError(errors.New(hint))
	}
	if c.ownDir {
		printError(errors.New("what was saved under sudo is in " + rootSessionDir + "; read it with `sudo proffs cat`"))
	}
}

func completeSessions(sessions *collector.Sessions) ([]cobra.Completion, cobra.ShellCompDirective) {
	names, err := sessions.List()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for i := range names {
		names[i] += "/"
	}
	return names, cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp
}
