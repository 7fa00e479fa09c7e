package tree

import (
	"fmt"
	"strings"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs/internal/access"
	"github.com/proffs/proffs/fs/internal/control"
	"github.com/proffs/proffs/fs/internal/report"
)

const helpFiles = `proffs: a profiler that you use with echo, cat and grep, or with proffs top.
  cat process/java/last/30s/methods       cat time/19:25..19:30/activity
  cat under/malloc/callers                cat last/5m/against/ago/1h/methods

ctl             takes commands; reads as those that rebuild the present state
error           your latest failure, and why;  also status, log, events
counters/NAME/  ctl, status, count and a view; the links here lead to default's
past/           the same across restarts;  sessions/NAME/  saved counters
jit/PID/        status, code and loads of a runtime
aot/NAME/       kinds, classes, methods, counters, vs/OTHER/; coverage of a view
`

const (
	helpWidth  = 80
	helpIndent = 10
)

func help(access.User) ([]byte, error) {
	var kinds, counterCommands []string
	for _, stepKind := range report.StepKinds() {
		kinds = append(kinds, stepKind.Name+"/"+stepKind.Syntax)
	}
	b := appendWrapped([]byte(helpFiles+"\n"), "Reports", report.Usages())
	b = appendWrapped(b, "Narrow", kinds)
	b = append(b, "          Steps combine; own/ and from/ drop inner frames for those after them.\n"+
		"          Write / in a name as %2F. Each table has a twin, such as methods.json.\n\n"...)
	for _, usage := range control.Usages() {
		b = fmt.Appendf(b, "%-27s %s\n", usage.Syntax, usage.Help)
		if usage.CounterSyntax != "" {
			counterCommands = append(counterCommands, usage.CounterSyntax)
		}
	}
	b = fmt.Appendf(b, "A counter's own ctl takes: %s\n", strings.Join(counterCommands, ", "))
	b = appendWrapped(b, "Options", syntaxes(collector.Options()))
	return appendWrapped(b, "Settings", syntaxes(collector.Settings())), nil
}

func syntaxes(usages []collector.Usage) []string {
	var words []string
	for _, usage := range usages {
		words = append(words, usage.Syntax)
	}
	return words
}

func appendWrapped(b []byte, title string, items []string) []byte {
	const gap = "  "
	line := fmt.Sprintf("%-*s", helpIndent-len(gap), title)
	for _, item := range items {
		if len(line)+len(gap)+len(item) > helpWidth {
			b = append(b, line+"\n"...)
			line = strings.Repeat(" ", helpIndent-len(gap))
		}
		line += gap + item
	}
	return append(b, line+"\n"...)
}
