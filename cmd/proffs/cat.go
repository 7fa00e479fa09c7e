package main

import (
	"errors"
	"os"
	"path"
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
	open := func() (*collector.Sessions, error) {
		dir, err := sessionDir(string(dir))
		return collector.OpenSessions(dir), err
	}
	command := &cobra.Command{
		Use:   "cat [flags] SESSION/PATH...",
		Short: "Read a saved session or an AOT map, with no mount and no privilege",
		Example: `  proffs cat previous/methods
  proffs cat after/process/nginx/vs/before/methods
  proffs cat --aot t=t.map --aot a=a.map aot/t/vs/a/kinds
  proffs cat --aot a=a.map previous/aot/a/coverage`,
		Args: needs(cobra.MinimumNArgs(1), "a file of a session, as in: proffs cat previous/methods"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			sessions, err := open()
			if err != nil {
				return nil, cobra.ShellCompDirectiveError
			}
			return completeSessions(sessions)
		},
		RunE: func(_ *cobra.Command, files []string) error {
			sessions, err := open()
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
		at := c.maps.treePath(file, c.sessions.Has)
		content, err := c.tree.Read(at)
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

// advise prints a hint for an argument that does not start with a session's name. at is its path in the tree.
func (c catPrinter) advise(file, at string) {
	name, _, _ := strings.Cut(path.Clean("/" + file)[1:], "/")
	if at == file || c.sessions.Has(name) {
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
