// Command proffs is a Linux profiler that is used with echo, cat and grep.
//
// This package is the flags, the config, the signals and the wiring: `mount` puts a tree (package fs) over a collector
// and serves it, `run` reads the same tree once for one command, `cat` reads it over saved sessions, and `top` browses it.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proffs/proffs/collector/refusal"
)

// release is set by the linker.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func main() {
	root := rootCommand()
	accepted := false // cobra does not tell its own errors, which are about usage, from those of a command
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }
	command, err := root.ExecuteC()
	if err == nil {
		return
	}
	status := statusFailed
	if !accepted {
		status, err = statusUsage, fmt.Errorf("%w\nSee `%s --help`", withHint(command, os.Args[1:], err), command.CommandPath())
	}
	if command.Name() == "run" {
		status = statusRunFailed
	}
	chosen, ok := errors.AsType[exit](err)
	if !ok {
		chosen = exit{status: status, cause: err}
	}
	chosen.now()
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "proffs",
		Short: "A profiler that you use with echo, cat and grep",
		Example: `  sudo proffs mount /prof
  cat /prof/processes
  cat /prof/help
  proffs top
  proffs run -- make -j2`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("proffs {{.Version}}\n")
	root.SetFlagErrorFunc(suggestFlag)
	root.AddCommand(mountCommand(), runCommand(), catCommand(), topCommand(), &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run:               func(*cobra.Command, []string) { fmt.Println("proffs", version()) },
	})
	return root
}

func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, "--"+f.Name)
		}
	})
	return fmt.Errorf("%w%s", err, refusal.DidYouMean("--"+unknown.GetSpecifiedName(), names))
}

// needs checks the number of arguments, and says what they should have been.
func needs(count cobra.PositionalArgs, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if count(command, args) != nil {
			return fmt.Errorf("%s needs %s", command.Name(), what)
		}
		return nil
	}
}
