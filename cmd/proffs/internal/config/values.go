package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// scalar spells a value as ctl would take it.
func scalar(value any) (string, error) {
	switch v := value.(type) {
	case string:
		return strings.TrimSpace(v), nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case bool:
		if v {
			return "on", nil
		}
		return "off", nil
	}
	return "", errors.New("write one number, true, false, or a string in quotes")
}

// listOf reads a list, or a single value as a list of one.
func listOf[T any](value any, read func(any) (T, error)) ([]T, error) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	list := make([]T, len(items))
	for i, item := range items {
		var err error
		if list[i], err = read(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func commaList(value any) (string, error) {
	items, err := listOf(value, scalar)
	return strings.Join(items, ","), err
}

func absolutePath(value any) (string, error) {
	path, err := scalar(value)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("%q is not an absolute path; write it out from /", path)
	}
	return filepath.Clean(path), nil
}
