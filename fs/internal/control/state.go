package control

import (
	"slices"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/refusal"
)

// State returns the commands that rebuild the target's present state in a fresh mount.
func (t Target) State() ([]byte, error) {
	var script []byte
	add := func(words ...[]string) { script = append(script, join(slices.Concat(words...)...)+"\n"...) }
	counters := t.Collector.Counters()

	if t.Counter != "" {
		i := slices.IndexFunc(counters, func(d collector.Definition) bool { return d.Name == t.Counter })
		if i < 0 {
			return nil, refusal.New(refusal.NotFound, "the counter %q has been deleted; counters/ lists the others", t.Counter)
		}
		if len(counters[i].Options) > 0 {
			add([]string{"set"}, counters[i].Options)
		}
		add([]string{startOrStop(counters[i])})
		return script, nil
	}

	set := []string{"set"}
	for _, setting := range t.Collector.Settings() {
		set = append(set, setting.Key+"="+setting.Value)
	}
	add(set)
	for _, counter := range counters {
		if counter.Spent {
			script = append(script, "# its processes have exited: "...)
			add([]string{"new", counter.Name, counter.Event}, counter.Options)
			continue
		}
		var extra []string
		if !counter.Running {
			extra = append(extra, "paused")
		}
		if counter.Name == "default" {
			extra = append(extra, replace)
		}
		add([]string{"new", counter.Name, counter.Event}, counter.Options, extra)
		add([]string{startOrStop(counter), counter.Name})
	}
	for _, m := range t.Maps.List() {
		add([]string{"aot", m.Name, m.Path})
	}
	return script, nil
}

func startOrStop(counter collector.Definition) string {
	if counter.Running {
		return "start"
	}
	return "stop"
}
