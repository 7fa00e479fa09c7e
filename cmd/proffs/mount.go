package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/proffs/proffs/cmd/proffs/internal/config"
	"github.com/proffs/proffs/fs"
)

// mountFlags is the command line of `proffs mount`.
type mountFlags struct {
	dir, config, sessionDir, log pathFlag
	foreground, paused           bool
	detached                     bool // this process is the daemon that another `proffs mount` started
}

func mountCommand() *cobra.Command {
	var f mountFlags
	command := &cobra.Command{
		Use:   "mount [flags] DIR",
		Short: "Start profiling, and show the profiles as files in DIR",
		Long: `Start profiling, and show the profiles as files in DIR, which is created if need be.
The command returns once DIR answers. DIR/help explains the files.

"umount DIR", SIGTERM and "echo shutdown > DIR/ctl" end the daemon, and save its
counters as the session "previous" if they hold samples. Only shutdown waits for that.`,
		Example: `  sudo proffs mount /prof
  sudo proffs mount --foreground --config /etc/proffs.toml /prof`,
		Args:              needs(cobra.ExactArgs(1), "one directory, as in: proffs mount /prof"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := f.dir.Set(args[0]); err != nil {
				return fmt.Errorf("cannot mount on %q: %w", args[0], err)
			}
			if f.detached {
				return serveDetached(f)
			}
			return mount(f)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&f.foreground, "foreground", "f", false, "stay in the foreground, and log to stderr")
	flags.BoolVar(&f.paused, "paused", false, "start no counter until ctl says start")
	flags.Var(&f.config, "config", "read settings and counters from the TOML `FILE`")
	flags.Var(&f.log, "log", "append messages to `FILE`; DIR/log always has the recent ones")
	addSessionDirFlag(command, &f.sessionDir)
	flags.BoolVar(&f.detached, "detached", false, "")
	cobra.CheckErr(flags.MarkHidden("detached"))
	cobra.CheckErr(command.MarkFlagFilename("config", "toml"))
	return command
}

func mount(f mountFlags) error {
	settings, err := config.Load(string(f.config))
	if err != nil {
		return err
	}
	var log *os.File
	if f.log != "" {
		if log, err = os.OpenFile(string(f.log), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return fmt.Errorf("--log: %w; name a file that you can write", err)
		}
		defer log.Close()
	}
	if err := fs.Prepare(string(f.dir)); err != nil { // so that listing the directory cannot hang, or show a dead mount
		return err
	}
	if name, found := firstEntry(string(f.dir)); found {
		printError(fmt.Errorf("%s is not empty; %q and its other files are hidden, not lost, until `umount %[1]s`", f.dir, name))
	}
	if !f.foreground {
		return detach(f, settings, log)
	}
	return serve(f, settings, cmp.Or(log, os.Stderr), notifyReady)
}
