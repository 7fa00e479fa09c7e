package control

import (
	"strings"

	"github.com/proffs/proffs/collector/refusal"
)

func unknownCommand(word string) error {
	var verbs []string
	for _, c := range commands() {
		verbs = append(verbs, c.verb)
	}
	if way, ok := opcontrolWay(word); ok {
		return refusal.New(refusal.Invalid, "unknown command %q; %s", word, way)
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

// refuseFlags answers a line written as for opcontrol, or for any program with flags.
func refuseFlags(words []string) error {
	for _, word := range words {
		flag, ok := strings.CutPrefix(word, "--")
		if !ok {
			continue
		}
		if way, ok := opcontrolWay(flag); ok {
			return refusal.New(refusal.Invalid, "%s is a flag of opcontrol; %s", word, way)
		}
		return refusal.New(refusal.Invalid, "%s: commands and options have no leading dashes; the file help lists them", word)
	}
	return nil
}

// opcontrolWay says how proffs does what a flag of OProfile's opcontrol did.
func opcontrolWay(flag string) (string, bool) {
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
