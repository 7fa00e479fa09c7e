package option

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/docker/go-units"
	"github.com/xhit/go-str2duration/v2"

	"github.com/proffs/proffs/collector/internal/event"
	"github.com/proffs/proffs/collector/refusal"
)

// codec parses and prints values of one type. The zero value prints as "".
type codec[V any] struct {
	parse func(string) (V, error)
	print func(V) string
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func ranged[V ~int64](least, most V, parse func(string) (V, error), print func(V) string) codec[V] {
	return codec[V]{
		parse: func(text string) (V, error) {
			v, err := parse(text)
			if errors.Is(err, strconv.ErrRange) || (err == nil && (v < least || v > most)) {
				return 0, refusal.New(refusal.OutOfRange, "out of range; use %s to %s", print(least), print(most))
			}
			return v, err
		},
		print: func(v V) string {
			if v == 0 {
				return ""
			}
			return print(v)
		},
	}
}

func number(most int64) codec[int64] {
	return ranged(1, most, func(text string) (int64, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, invalid("not a whole number; write digits alone")
		}
		return n, err
	}, func(n int64) string { return strconv.FormatInt(n, 10) })
}

func percent() codec[int64] {
	plain := number(100)
	return codec[int64]{func(text string) (int64, error) { return plain.parse(strings.TrimSuffix(text, "%")) }, plain.print}
}

func size(least, most int64) codec[int64] {
	return ranged(least, most, func(text string) (int64, error) {
		n, err := units.RAMInBytes(text)
		if err != nil {
			return 0, invalid("not a size; write one such as 512K, 64M or 1G")
		}
		return n, nil
	}, func(n int64) string {
		unit := 0
		for ; n%1024 == 0 && unit < 4; unit++ {
			n /= 1024
		}
		return strconv.FormatInt(n, 10) + []string{"", "K", "M", "G", "T"}[unit]
	})
}

func duration(least time.Duration) codec[time.Duration] {
	const year = 366 * 24 * time.Hour
	return ranged(least, year, func(text string) (time.Duration, error) {
		d, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil {
			return 0, invalid("not a duration; give a unit, as in 500ms, 10s, 5m, 2h or 1d")
		}
		return d, nil
	}, func(d time.Duration) string {
		text := strings.Replace(d.String(), "m0s", "m", 1)
		return strings.Replace(text, "h0m", "h", 1)
	})
}

// Switch is on, off, or not given.
type Switch uint8

// The values of a Switch.
const (
	Unset Switch = iota
	On
	Off
)

func onOff() codec[Switch] {
	return codec[Switch]{
		parse: func(text string) (Switch, error) {
			switch strings.ToLower(text) {
			case "on", "yes", "true", "1":
				return On, nil
			case "off", "no", "false", "0":
				return Off, nil
			}
			return Unset, invalid("write on or off")
		},
		print: func(s Switch) string { return []string{"", "on", "off"}[s] },
	}
}

func flag() codec[bool] {
	return codec[bool]{
		parse: func(text string) (bool, error) {
			position, err := onOff().parse(text)
			return position == On, err
		},
		print: func(on bool) string { return map[bool]string{true: "on"}[on] },
	}
}

func autoOnOff() codec[BPF] {
	plain := choice(BPFAuto, BPFOn, BPFOff)
	return codec[BPF]{func(text string) (BPF, error) {
		if position, err := onOff().parse(text); err == nil {
			text = onOff().print(position)
		}
		return plain.parse(text)
	}, plain.print}
}

func choice[V ~string](choices ...V) codec[V] {
	return codec[V]{
		parse: func(text string) (V, error) {
			if text = strings.ToLower(text); !slices.Contains(choices, V(text)) {
				return "", invalid("write one of %s", strings.ReplaceAll(joined(choices), ",", ", "))
			}
			return V(text), nil
		},
		print: func(v V) string { return string(v) },
	}
}

func text() codec[string] {
	return codec[string]{func(s string) (string, error) { return s, nil }, func(s string) string { return s }}
}

func absolutePath() codec[string] {
	return codec[string]{func(path string) (string, error) {
		if !filepath.IsAbs(path) {
			return "", invalid("the path must be absolute, since the daemon does not know your directory")
		}
		return filepath.Clean(path), nil
	}, text().print}
}

func items(list string, isSeparator func(rune) bool) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || isSeparator(r) })
}

func joined[V any](list []V) string {
	words := make([]string, len(list))
	for i, item := range list {
		words[i] = fmt.Sprint(item)
	}
	return strings.Join(words, ",")
}

func pids() codec[[]int32] {
	const pidMaxLimit = 1 << 22
	return codec[[]int32]{func(list string) ([]int32, error) {
		var parsed []int32
		for _, item := range items(list, unicode.IsSpace) {
			pid, err := number(pidMaxLimit).parse(item)
			if strings.HasPrefix(item, "$") {
				return nil, invalid("the shell did not expand %s; put the command in double quotes", item)
			} else if refusal.CauseOf(err) == refusal.Invalid {
				return nil, invalid("%q is not a process id; for a program's name use image=%s", item, item)
			} else if err != nil {
				return nil, err
			}
			parsed = append(parsed, int32(pid))
		}
		if len(parsed) == 0 {
			return nil, invalid("the list is empty")
		}
		slices.Sort(parsed)
		return slices.Compact(parsed), nil
	}, joined[int32]}
}

func cpus() codec[[]int] {
	return codec[[]int]{func(list string) ([]int, error) {
		parsed, err := event.ParseCPUList(strings.Join(items(list, unicode.IsSpace), ","))
		if err == nil && len(parsed) == 0 {
			return nil, invalid("the list is empty")
		}
		return parsed, err
	}, joined[int]}
}

func images() codec[[]string] {
	return codec[[]string]{func(list string) ([]string, error) {
		var parsed []string
		for _, item := range strings.Split(list, ",") {
			if item = strings.TrimSpace(item); strings.Contains(item, "/") {
				path, err := absolutePath().parse(item)
				if err != nil {
					return nil, err
				}
				parsed = append(parsed, path)
			} else if item != "" {
				parsed = append(parsed, item)
			}
		}
		if len(parsed) == 0 {
			return nil, invalid("the list is empty")
		}
		slices.Sort(parsed)
		return slices.Compact(parsed), nil
	}, joined[string]}
}
