package aot

import (
	"path"
	"slices"
	"strings"
)

// State is what a cache has of a method.
type State uint8

// The states.
const (
	Absent  State = iota
	Cached        // the method is there, and is not known to have MethodTrainingData
	Trained       // it has MethodTrainingData
)

func (s State) String() string { return [...]string{"absent", "cached", "trained"}[s] }

// Match is what a cache has of the methods that go by one name in a profile.
type Match struct {
	State State // the best of them
	Mixed bool  // some are trained and some are not
}

// Cover looks up a profile's method names, such as "java.util.HashMap.get". Those have no parameters, and no address
// for a hidden class, so one name stands for all its overloads and for all of a class's lambdas. A name with a
// signature, as a perf map gives, stands for that overload alone.
func (m *Map) Cover(names []string) []Match {
	wanted := make(map[methodName][]int, len(names))
	for i, name := range names {
		if key, ok := parseSampled(name); ok {
			wanted[key] = append(wanted[key], i)
		}
	}
	matches := make([]Match, len(names))
	for _, method := range m.Methods {
		exact, ok := parseSignature(stableName(method.Signature))
		if !ok {
			continue
		}
		state := Cached
		if method.Training == Yes {
			state = Trained
		}
		for _, key := range [...]methodName{exact, {class: exact.class, method: exact.method}} {
			for _, i := range wanted[key] {
				was := matches[i]
				matches[i] = Match{max(was.State, state), was.Mixed || was.State != Absent && was.State != state}
			}
		}
	}
	return matches
}

func parseSampled(name string) (methodName, bool) {
	name = stableName(name)
	key, ok := parseSignature(name)
	if !ok {
		key, ok = parseBareName(name)
	}
	return key, ok && !strings.ContainsAny(key.class, " /[(<:@")
}

// IsJava reports whether a method of generated code, with its source file if known, is a JVM's: not a stub's, and not
// JavaScript's or Python's, whose names look the same. A JVM knows a source file only by its package and name.
func IsJava(name, file string) bool {
	if _, ok := parseSampled(name); !ok || strings.IndexAny(file, "/<[") == 0 || strings.Contains(file, ":") {
		return false
	}
	return !slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".py"}, path.Ext(file))
}
