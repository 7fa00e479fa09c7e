package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs"
)

// runFlags is the command line of `proffs run`.
type runFlags struct {
	event, report, save      string
	bpf, period, maxOverhead string
	hz                       int
	hzGiven, saving          bool
	output, sessionDir       pathFlag
}

func runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Profile one command and its children, with no mount",
		Long: `Profile one command and its children, from its exec on, and print a report to stderr:
the first 20 rows on a terminal, else all of it.

proffs exits as CMD does. Its own failures are 125, 126 (CMD cannot be run) and
127 (CMD was not found).`,
		Example: `  proffs run -- make -j2
  proffs run --event page-faults --report processes -- make -j2
  proffs run --event heap --period 4K -- ./app    # what it still held at its exit
  proffs run --report process/cc1/methods -o cc1.svg -- make -j2`,
		Args: needs(cobra.MinimumNArgs(1), "a command, as in: proffs run -- make"),
		RunE: func(command *cobra.Command, args []string) error {
			f.hzGiven, f.saving = command.Flags().Changed("hz"), command.Flags().Changed("save")
			return run(f, args)
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false) // what follows CMD is CMD's
	flags.StringVar(&f.event, "event", "cpu-clock", "sample `SPEC`: page-faults, cycles, a tracepoint, uprobe:PATH:SYMBOL, wait, alloc, heap...")
	flags.IntVar(&f.hz, "hz", 999, "take `N` samples a second; tracepoints, probes and wait take every event unless it is given")
	flags.StringVar(&f.period, "period", "", "take a sample every `N` events, or for alloc and heap every N bytes on average, as in 4K")
	flags.StringVar(&f.maxOverhead, "max-overhead", "", "let the probes of alloc and heap take `PERCENT` of a busy thread's time, in place of 20")
	flags.StringVar(&f.bpf, "bpf", "auto", "use BPF, which sees into interpreters and deep stacks; `MODE` is auto, on or off")
	flags.StringVar(&f.report, "report", "methods", "print the file `PATH` of the view, such as processes or under/malloc/callers")
	flags.StringVar(&f.save, "save", "", "save the profile as the session `NAME`")
	flags.VarP(&f.output, "output", "o", "also write `FILE`, in the format of its extension: "+extensions)
	addSessionDirFlag(command, &f.sessionDir)
	return command
}

func (f runFlags) options() []string {
	options := []string{"bpf=" + f.bpf, "period=" + f.period, "max-overhead=" + f.maxOverhead}
	if f.hzGiven || f.period == "" && !collector.SamplesEveryOccurrence(f.event) {
		options = append(options, "hz="+strconv.Itoa(f.hz))
	}
	return options
}

func run(f runFlags, argv []string) error {
	sessions, err := sessionDir(string(f.sessionDir))
	if err != nil && f.saving {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := collector.Open(collector.Config{SessionDir: sessions, Log: log, Version: version(), OwnsProcess: true})
	if err != nil {
		return err
	}
	defer c.Close()
	tree, err := fs.New(c, fs.Config{Version: version(), Logger: log})
	if err != nil {
		return err
	}
	// Check every flag now, so that a mistake does not show only after an hour's run.
	reports, err := planReports(tree, f.report, string(f.output))
	if err != nil {
		return err
	}
	if f.saving {
		if err := checkSave(c, f.save); err != nil {
			return fmt.Errorf("--save: %w", err)
		}
	}
	ended, err := profile(c, f, argv, func() error { return reports.checkBase(tree) })
	if err != nil {
		return err
	}
	c.AwaitNames()
	var saveErr error
	if f.saving {
		saveErr = c.Save(f.save, false)
	}
	if err := errors.Join(saveErr, reports.write(tree)); err != nil {
		return err
	}
	return exitLike(ended)
}

func checkSave(c *collector.Collector, name string) error {
	if c.Sessions().Has(name) {
		return fmt.Errorf("the session %s exists; choose another name, or remove %s/%[1]s.proffs", name, c.SessionDir())
	}
	if err := c.Sessions().CheckName(name, false); err != nil {
		return err
	}
	return checkCreatableIn(c.SessionDir())
}

// profile runs the command under the default counter, and stops that when the command ends. check is a last
// chance to refuse, once the counter exists.
func profile(c *collector.Collector, f runFlags, argv []string, check func() error) (syscall.WaitStatus, error) {
	forwarded := []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2}
	signals := make(chan os.Signal, len(forwarded))
	catch(signals, forwarded...)
	defer close(signals)
	defer signal.Stop(signals)
	var child *os.Process
	err := c.Launch(f.event, f.options(), func() (err error) {
		if err = check(); err == nil {
			child, err = start(argv, collector.ProbesAllocators(f.event))
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	go forward(signals, child)
	state, err := child.Wait()
	if err != nil {
		return 0, err
	}
	return state.Sys().(syscall.WaitStatus), c.Stop()
}

// start finds and starts a command as execvp does. A held one stops at its exec, until the collector lets it go.
func start(argv []string, held bool) (*os.Process, error) {
	inherit := &os.ProcAttr{Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}, Sys: &syscall.SysProcAttr{Ptrace: held}}
	program, err := exec.LookPath(argv[0])
	var child *os.Process
	if err == nil || errors.Is(err, exec.ErrDot) {
		child, err = os.StartProcess(program, argv, inherit)
	}
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		child, err = os.StartProcess("/bin/sh", append([]string{"sh", program}, argv[1:]...), inherit)
	}
	if err == nil {
		return child, nil
	}
	for errors.Unwrap(err) != nil { // the wrappers only repeat the name
		err = errors.Unwrap(err)
	}
	status, hint := statusCannotRun, ""
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		status, hint = statusNotFound, notFoundHint(argv[0])
	}
	return nil, exit{status: status, cause: fmt.Errorf("cannot run %q: %w%s", argv[0], err, hint)}
}
