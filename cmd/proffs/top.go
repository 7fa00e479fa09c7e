package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/spf13/cobra"

	"github.com/proffs/proffs/cmd/proffs/internal/top"
	"github.com/proffs/proffs/cmd/proffs/internal/top/terminal"
	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs"
)

const usualMount = "/prof"

func topCommand() *cobra.Command {
	var dir pathFlag
	delay := delayFlag(time.Second)
	command := &cobra.Command{
		Use:   "top [flags] [DIR | SESSION | FILE]",
		Short: "Browse a mount, a session or the past in the terminal",
		Long: `Browse a mount, a session or the past in the terminal. ? lists the keys.

With no argument, top shows the mount that it finds. A path may go on into a view
or a table. Through a pipe, it prints that one table.`,
		Example: `  proffs top
  proffs top /prof/process/java/threads
  proffs top past/last/1d/activity
  proffs top previous
  proffs top ./from-staging.proffs`,
		Args: needs(cobra.MaximumNArgs(1), "one mount, session or file at most, as in: proffs top /prof/process/java"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			sessions, err := openSessions(dir)
			if err != nil {
				return nil, cobra.ShellCompDirectiveError
			}
			names, _ := sessions.List() // files and directories are still worth completing
			names = slices.DeleteFunc(append(names, "past"), func(name string) bool { return !strings.HasPrefix(name, typed) })
			return names, cobra.ShellCompDirectiveDefault
		},
		RunE: func(_ *cobra.Command, args []string) error {
			source, at, err := findTopSource(args, dir)
			if err != nil {
				return err
			}
			start, err := top.ParsePlace(at)
			if err != nil {
				return err
			}
			return browse(source, start.WithDefaultTime(source.Mounted()), time.Duration(delay))
		},
	}
	addSessionDirFlag(command, &dir)
	command.Flags().VarP(&delay, "delay", "d", "refresh a live view after this much `TIME`")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("delay", cobra.NoFileCompletions))
	return command
}

func browse(source top.Source, start top.Place, delay time.Duration) error {
	if !isTerminal(os.Stdout) {
		text, err := source.Text(start)
		if err == nil {
			_, err = os.Stdout.Write(text)
		}
		return err
	}
	if source.Mounted() {
		runtime.GOMAXPROCS(1) // the daemon does the work, and waking more threads each second would add to top's
	}
	stop := make(chan os.Signal, 1)
	catch(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	signal, err := terminal.Run(terminal.Options{Source: source, Start: start, Delay: delay, Stop: stop})
	if signal, ok := signal.(syscall.Signal); ok {
		return exit{status: statusSignalled + int(signal), signal: signal}
	}
	return err
}

// findTopSource returns what top's argument names, and the rest of its path. As for cat, a session's name comes first.
func findTopSource(args []string, dir pathFlag) (source top.Source, at string, err error) {
	found, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.proffs"))
	if err != nil {
		return top.Source{}, "", fmt.Errorf("reading the mount table: %w", err)
	}
	var mounts []string
	for _, mount := range found {
		mounts = append(mounts, mount.Mountpoint)
	}
	if len(args) == 0 {
		name, err := defaultMount(mounts)
		if err != nil {
			return top.Source{}, "", err
		}
		args = []string{name}
	}
	name := args[0]
	if name == "" {
		return top.Source{}, "", errors.New("the path is empty")
	}
	sessions, sessionsErr := openSessions(dir)
	first, _, _ := strings.Cut(name, "/")
	isSession := sessionsErr == nil && sessions.Has(first)
	if mount, rest, ok := cutMount(name, mounts); ok && !isSession {
		return top.Source{Tree: top.Mount(mount), Name: mount}, rest, nil
	}
	if sessionsErr != nil {
		return top.Source{}, "", sessionsErr
	}
	file, _, isFile := cutSessionFile(name)
	if _, err := os.Stat(name); !isSession && !isFile && first != "past" && (err == nil || first == "" || first[0] == '.') {
		return top.Source{}, "", fmt.Errorf("%s is neither in a mount of proffs nor a session's file, NAME%s; `sudo proffs mount DIR` makes a mount", name, sessionSuffix)
	}
	return savedSource(name, cmp.Or(file, first), sessions)
}

// savedSource opens the past, or the session that a path starts with.
func savedSource(name, session string, sessions *collector.Sessions) (top.Source, string, error) {
	tree, at, err := catPrinter{tree: fs.OverSessions(sessions), sessions: sessions}.find(name)
	if inSessions, ok := strings.CutPrefix(at, "sessions/"); ok {
		element, rest, _ := strings.Cut(inSessions, "/")
		return top.Source{Tree: top.Subtree{Of: tree, Dir: path.Join("sessions", element)}, Name: session}, rest, err
	}
	return top.Source{Tree: tree}, at, err
}

// defaultMount prefers the working directory, if that is in a mount.
func defaultMount(mounts []string) (string, error) {
	mounts = slices.Compact(slices.Sorted(slices.Values(mounts)))
	switch _, _, inside := cutMount(".", mounts); {
	case inside:
		return ".", nil
	case slices.Contains(mounts, usualMount):
		return usualMount, nil
	case len(mounts) == 0:
		return "", errors.New("proffs is not mounted; run `sudo proffs mount " + usualMount + "` first, or name a session, a session's file or past")
	case len(mounts) > 1:
		return "", errors.New("proffs has several mounts; name one of " + strings.Join(mounts, ", "))
	}
	return mounts[0], nil
}

// cutMount splits a path at the mount that it leads into. Links are followed only as far as that.
func cutMount(name string, mounts []string) (mount, rest string, ok bool) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", "", false
	}
	reached, rest := "/", absolute[1:]
	for more := true; more; {
		var element string
		element, rest, more = strings.Cut(rest, "/")
		if reached = filepath.Join(reached, element); !slices.Contains(mounts, reached) { // a dead mount cannot be asked
			if reached, err = filepath.EvalSymlinks(reached); err != nil {
				break
			}
		}
		for _, mount := range mounts {
			if within, ok := strings.CutPrefix(reached+"/", mount+"/"); ok {
				return mount, within + rest, true
			}
		}
	}
	return "", "", false
}

// delayFlag is a duration, or a number of seconds as other tops take it.
type delayFlag time.Duration

func (d *delayFlag) String() string { return time.Duration(*d).String() }

func (*delayFlag) Type() string { return "duration" }

func (d *delayFlag) Set(text string) error {
	const shortest = 100 * time.Millisecond
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	delay, err := time.ParseDuration(text)
	if err != nil || delay < shortest {
		return fmt.Errorf("give a time of %v or more, such as 2s", shortest)
	}
	*d = delayFlag(delay)
	return nil
}
