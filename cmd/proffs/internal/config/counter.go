package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proffs/proffs/collector"
)

// counter is a [[counter]] table.
type counter struct {
	at          keyPath
	name, event assignment
	options     []assignment
}

func counterKeys() []string {
	options := slices.DeleteFunc(names(collector.Options()), func(name string) bool { return name == "replace" })
	return append([]string{"name", "event"}, options...)
}

// tables returns the tables of an array, or a single one. It is false for any other value.
func tables(value any) ([]table, bool) {
	if array, ok := value.([]table); ok {
		return array, true
	}
	list, err := listOf(value, func(item any) (table, error) {
		if t, ok := item.(table); ok {
			return t, nil
		}
		return nil, errors.ErrUnsupported
	})
	return list, err == nil
}

func (f *File) readCounters(value any) error {
	list, ok := tables(value)
	if !ok {
		return errors.New("a counter is a table; write [[counter]], and its name and event on the next lines")
	}
	for i, t := range list {
		k := counter{at: keyPath{table: "counter", index: i}}
		if err := f.each(t, k.at, k.readKey); err != nil {
			return err
		}
		switch {
		case k.name.value == "":
			return f.errorAt(k.at, errors.New(`this counter has no name; add one, as in name = "faults"`))
		case k.event.value == "":
			return f.errorAt(k.at, fmt.Errorf(`counter %s has no event; add one, as in event = "cpu-clock"`, k.name.value))
		case f.defines(k.name.value):
			return f.errorAt(k.name.at, fmt.Errorf("there are two counters named %s; rename one", k.name.value))
		}
		f.counters = append(f.counters, k)
	}
	return nil
}

func (f *File) defines(name string) bool {
	return slices.ContainsFunc(f.counters, func(k counter) bool { return k.name.value == name })
}

func (k *counter) readKey(key string, value any, at keyPath) (err error) {
	given := assignment{key: key, at: at}
	switch {
	case key == "name":
		given.value, err = scalar(value)
		k.name = given
	case key == "event":
		given.value, err = scalar(value)
		k.event = given
	case slices.Contains(counterKeys(), key):
		given.value, err = commaList(value)
		k.options = append(k.options, given)
	case slices.Contains(exportKeys(), key):
		return fmt.Errorf("%s is not an option of a counter; put it under [export]", at.key)
	case isTopKey(key):
		return fmt.Errorf("%s is not an option of a counter; move it above the first [[counter]]", at.key)
	default:
		return unknownKey(at.key, counterKeys())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", at.key, err)
	}
	return nil
}

// words returns the options as the command new takes them.
func (k *counter) words(paused bool) []string {
	var words []string
	for _, option := range k.options {
		if !paused || option.key != "paused" {
			words = append(words, option.word())
		}
	}
	if paused {
		words = append(words, "paused")
	}
	return words
}

// keyOf finds the key that the collector's error is about, by the value that it quotes. Failing that, it is the whole
// table.
func (k *counter) keyOf(refused error) keyPath {
	text := refused.Error()
	for _, option := range k.options {
		if strings.HasPrefix(text, option.key+"=") {
			return option.at
		}
	}
	if strings.HasPrefix(text, strconv.Quote(k.name.value)) {
		return k.name.at
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(` ;,"`, r) })
	for _, a := range append([]assignment{k.event}, k.options...) {
		for item := range strings.SplitSeq(a.value, ",") {
			if slices.Contains(words, item) {
				return a.at
			}
		}
	}
	return k.at
}
