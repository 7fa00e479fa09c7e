package event

import (
	"path"
	"regexp"
	"strings"
)

// fieldPattern takes the name from a line such as "field:char prev_comm[16];	offset:8;".
var fieldPattern = regexp.MustCompile(`(?m)^\s*field:[^;\[]*?(?:\[\] )?(\w+)(?:\[[^\]]*\])?;`)

// Fields lists what a filter of this event can test. It is for messages, so it returns nothing on a failure.
func (m *Machine) Fields(e Event) []string {
	if e.Kind != Tracepoint {
		return []string{"common_pid"}
	}
	tracefs, err := m.openTracefs()
	if err != nil {
		return nil
	}
	defer tracefs.Close()
	format, _ := tracefs.ReadFile(path.Join("events", strings.Replace(e.Name, ":", "/", 1), "format"))
	return parseFields(string(format))
}

func parseFields(format string) []string {
	var names []string
	for _, match := range fieldPattern.FindAllStringSubmatch(format, -1) {
		// The other common fields are the tracer's bookkeeping.
		if name := match[1]; name == "common_pid" || !strings.HasPrefix(name, "common_") {
			names = append(names, name)
		}
	}
	return names
}
