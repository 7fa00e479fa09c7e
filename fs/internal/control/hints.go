package control

import (
	"slices"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
)

func unknownCommand(word string) error {
	var verbs []string
	for _, c := range commands() {
		verbs = append(verbs, c.verb)
	}
	if hint, ok := opcontrolHint(word); ok {
		return refusal.New(refusal.Invalid, "unknown command %q; %s", word, hint)
	}
	if hint, ok := shellHint(word); ok {
		return refusal.New(refusal.Invalid, "unknown command %q; %s", word, hint)
	}
	if strings.Contains(word, "=") {
		return refusal.New(refusal.Invalid, "unknown command %q; did you mean `%s`?", word, join("set", word))
	}
	hint := refusal.DidYouMean(word, verbs)
	if hint == "" {
		hint = "; the commands are " + strings.Join(verbs, ", ")
	}
	return refusal.New(refusal.Invalid, "unknown command %q%s", word, hint)
}

// shellHint says what to write in place of a shell command.
func shellHint(word string) (string, bool) {
	switch strings.ToLower(word) {
	case "quit", "exit", "umount", "unmount":
		return "write `shutdown`", true
	case "rm", "rmdir", "remove":
		return "write `delete NAME`", true
	case "echo", "sudo", "proffs", "$":
		return "ctl is not a shell: write only the command, such as `start`", true
	}
	return "", false
}

// refuseOptions explains a counter's option that was written where no counter takes it.
func refuseOptions(words []string) error {
	if i := slices.IndexFunc(words, func(word string) bool { return setsKey(collector.Options(), word) }); i >= 0 {
		return refusal.New(refusal.Invalid, "%s is a counter's option; write `%s` to counters/default/ctl, or to another counter's",
			words[i], setCommand(collector.Options(), words[i]))
	}
	return nil
}

// refuseSettings explains a daemon's setting that was given to a counter. A bare word may be a value, as in image=
// memory.
func refuseSettings(words []string) error {
	for i, word := range words {
		if setsKey(collector.Settings(), word) && (i == 0 || strings.Contains(word, "=")) {
			return refusal.New(refusal.Invalid, "%s is a setting of the daemon; write `%s` to the ctl at the top of the mount",
				word, setCommand(collector.Settings(), word))
		}
	}
	return nil
}

// setCommand is the command that sets a word. A key with no value is shown with its syntax.
func setCommand(keys []collector.Usage, word string) string {
	for _, key := range keys {
		if strings.EqualFold(key.Name, word) {
			return "set " + key.Syntax
		}
	}
	return join("set", word)
}

// refuseMissingName explains `new EVENT OPTION...`, which lacks the counter's name.
func refuseMissingName(args []string) error {
	if setsKey(collector.Options(), args[1]) {
		return refusal.New(refusal.Invalid, "%s is an option, so the counter's name or its event is missing; write: new NAME EVENT [OPTION...]", args[1])
	}
	return nil
}

// refuseFlags explains a line written as for opcontrol, or for any program with flags.
func refuseFlags(words []string) error {
	for _, word := range words {
		flag, ok := strings.CutPrefix(word, "--")
		if !ok {
			continue
		}
		if hint, ok := opcontrolHint(flag); ok {
			return refusal.New(refusal.Invalid, "%s is a flag of opcontrol; %s", word, hint)
		}
		return refusal.New(refusal.Invalid, "%s: commands and options have no leading dashes; the file help lists them", word)
	}
	return nil
}

// opcontrolHint says how proffs does what a flag of OProfile's opcontrol did.
func opcontrolHint(flag string) (string, bool) {
	flag, _, _ = strings.Cut(strings.ToLower(flag), "=")
	switch flag {
	case "start", "stop", "reset", "shutdown":
		return "write `" + flag + "`", true
	case "deinit":
		return "write `shutdown`", true
	case "save":
		return "write `save NAME`, and read sessions/NAME/methods", true
	case "dump":
		return "there is no dump step: methods and the other files are always current", true
	case "init", "setup", "start-daemon":
		return "the mount has done that: write `start`, or just read methods", true
	case "event":
		return "write `new NAME EVENT period=N`", true
	case "list-events":
		return "read the file events", true
	case "status", "help":
		return "read the file " + flag, true
	case "version":
		return "read the file status", true
	case "image":
		return "read process/NAME/methods or image/NAME/methods, or write `set image=LIST` to counters/default/ctl", true
	case "separate":
		return "samples are always kept apart: read process/NAME, thread/TID, image/NAME or cpu/N", true
	case "callgraph":
		return "stacks are on by default: read stacks or under/NAME/callers; a counter's option depth=N limits them", true
	case "vmlinux", "no-vmlinux", "kernel-range":
		return "kernel names come from /proc/kallsyms; a counter's option kernel=off leaves the kernel out", true
	case "session-dir":
		return "give --session-dir to `proffs mount`", true
	case "buffer-size", "buffer-watershed", "cpu-buffer-size":
		return "buffers are sized for each counter; `set memory=256M` bounds the daemon", true
	}
	return "", false
}
