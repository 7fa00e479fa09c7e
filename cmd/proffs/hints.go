package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// withHint adds the proffs equivalent to a usage error that comes from typing a command or a flag of perf or the like.
func withHint(command *cobra.Command, args []string, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if hint := flagHint(command.Name(), unknown.GetSpecifiedName()); hint != "" {
			return fmt.Errorf("%w; %s", unknown, hint)
		}
	}
	if !command.HasParent() && len(args) > 0 {
		if hint := commandHint(args[0]); hint != "" { // cobra would answer umount with "did you mean mount?"
			return fmt.Errorf("unknown command %q; %s", args[0], hint)
		}
	}
	return err
}

func commandHint(word string) string {
	switch word {
	case "umount", "unmount":
		return "run `sudo umount DIR` or `echo shutdown > DIR/ctl`; the second works from inside DIR too"
	case "start", "stop", "reset", "new", "set", "save", "delete", "shutdown":
		return "write it to the ctl of a mount: `sudo proffs mount /prof`, then `echo " + word + " ... > /prof/ctl`"
	case "status", "log":
		return "read that file of a mount: `cat /prof/" + word + "`"
	case "list":
		return "read the file events of a mount: `cat /prof/events`"
	case "record":
		return "run `proffs run --save NAME -- CMD`, or `sudo proffs mount /prof` for the whole machine"
	case "report":
		return "read `proffs cat SESSION/methods`, or /prof/methods in a mount; `proffs top SESSION` browses it"
	case "stat":
		return "write `new NAME EVENT count-only` to the ctl of a mount, and read counters/NAME/count"
	case "annotate":
		return "read `proffs cat SESSION/method/NAME/source`, or asm beside it"
	case "diff":
		return "read `proffs cat NEW/vs/BASE/methods`"
	case "script":
		return "read `proffs cat SESSION/stacks`"
	}
	if strings.Contains(word, "/") {
		return "did you mean `proffs mount " + word + "` or `proffs run -- " + word + "`?"
	}
	return ""
}

// flagHint returns the proffs equivalent of a flag, given without its dashes, or "".
func flagHint(command, flag string) string {
	const toCounter = "mount first, then write `set %s` to DIR/counters/default/ctl"
	switch command + " " + flag {
	case "run e":
		return "use --event"
	case "run F", "run freq":
		return "use --hz"
	case "run g", "run call-graph":
		return "stacks are always taken: use --report stacks, or -o flame.svg"
	case "run a", "run all-cpus":
		return "for the whole machine, run `sudo proffs mount /prof`"
	case "run p", "run pid":
		return "for a running process, run `sudo proffs mount /prof` and read /prof/process/PID/methods"
	case "top p", "top pid":
		return "put it in the path: proffs top /prof/process/PID"
	case "top e", "top event":
		return "write `new NAME EVENT` to the ctl of a mount, and run proffs top /prof/counters/NAME"
	case "top g", "top call-graph":
		return "stacks are always taken: press + or c on a method"
	case "mount hz", "mount F", "top F":
		return fmt.Sprintf(toCounter, "hz=N")
	case "mount pid", "mount p":
		return fmt.Sprintf(toCounter, "pid=LIST")
	case "mount event", "mount e":
		return "mount first, then write `new NAME EVENT` to DIR/ctl"
	}
	return ""
}

// notFoundHint ends the message for a program that is not on the PATH.
func notFoundHint(program string) string {
	if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && !strings.Contains(program, "/") {
		return "; for the one in this directory, write ./" + program
	}
	if program == "cd" || strings.ContainsAny(program, " =|;") {
		return "; no shell reads the command, so use: proffs run -- sh -c 'COMMAND'"
	}
	return ""
}

// catHint is for an argument of cat that does not start with a session's name, such as a path in a mount or a session's
// file.
func catHint(file string) string {
	if stem, _, named := strings.Cut(file, sessionSuffix); named {
		return fmt.Sprintf("there is no file %s.proffs either; a session is named without that, as in: proffs cat %s/methods", stem, filepath.Base(stem))
	}
	if _, rest, inMount := strings.Cut("/"+file, "/sessions/"); inMount {
		return "start with the session's name, as in: proffs cat " + rest
	}
	if !strings.Contains(file, "/") || filepath.IsAbs(file) {
		return "start with a session's name, as in previous/methods; read a mount's live files with plain cat"
	}
	return ""
}
