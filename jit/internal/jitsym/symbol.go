package jitsym

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/proffs/proffs/jit/internal/code"
)

// Symbol is what a name in a perf map or a jitdump says.
type Symbol struct {
	code.Frame
	Tier code.Tier
	Kind Kind
	Root bool // a stack starts with it
}

// Parse reads a name as V8, CPython, Erlang or LuaJIT spells it. Any other is taken whole as the method's name.
func Parse(name string) Symbol {
	prefix, rest, _ := strings.Cut(name, ":")
	switch {
	case rest == "":
	case prefix == "py" && len(rest) > 1 && rest[0] == ':' && rest[1] != ':':
		// A C++ or Rust name in a namespace py has no lone colon.
		if method, file, ok := strings.Cut(rest[1:], ":"); ok && !strings.HasPrefix(file, ":") {
			return Symbol{Frame: code.Frame{Method: method, File: file}, Tier: code.Interpreted, Kind: CPython}
		}
	case rest[0] == ':':
	case prefix == "JS", prefix == "Eval", prefix == "Script", prefix == "Function", prefix == "LazyCompile":
		return javaScript(rest)
	case prefix == "InterpretedFunction":
		symbol := javaScript(rest)
		symbol.Tier = code.Interpreted
		return symbol
	case prefix == "BytecodeHandler":
		return Symbol{Frame: code.Frame{Method: rest}, Tier: code.Interpreted, Kind: V8}
	case prefix == "Builtin", prefix == "Stub", prefix == "Handler":
		return Symbol{Frame: code.Frame{Method: rest}, Kind: V8}
	case prefix == "RegExp", prefix == "RegExp.>", prefix == "RegExp.<":
		return Symbol{Frame: code.Frame{Method: "/" + strings.TrimPrefix(rest, " src: ") + "/"}, Kind: V8}
	}
	if luaTrace.MatchString(name) {
		return Symbol{Frame: code.Frame{Method: name}, Kind: LuaJIT}
	}
	// Erlang announces the bytes before a function apart. Calls enter there, and a process returns to just after them.
	name = strings.TrimSuffix(name, "-CodeInfoPrologue")
	return Symbol{Frame: code.Frame{Method: name}, Root: strings.HasSuffix(name, "erts_beamasm:normal_exit/0")}
}

var (
	luaTrace = regexp.MustCompile(`^TRACE_\d+::`)
	tierMark = regexp.MustCompile(`^(?:[~^]|o?[+*]'?)`)
	// scriptStart finds where a script's name begins. It is needed because both "get size" and "/my app/t.js" hold spaces.
	scriptStart = regexp.MustCompile(` (?:/|node:|[a-z][a-z+.-]*://)`)
)

// javaScript reads MARK NAME " " SCRIPT ":" LINE ":" COLUMN, of which Node 18 leaves out the column, and
// WebAssembly has only the name.
func javaScript(text string) Symbol {
	symbol := Symbol{Kind: V8}
	mark := tierMark.FindString(text)
	switch mark {
	case "":
	case "~":
		symbol.Tier = code.Interpreted
	case "^":
		symbol.Tier = code.Baseline
	default:
		symbol.Tier = code.Optimized
	}
	text = text[len(mark):]
	symbol.Method = text

	located, line, hasLine := cutNumber(text)
	if rest, number, hasColumn := cutNumber(located); hasColumn {
		located, line = rest, number
	}
	if space := strings.LastIndexByte(located, ' '); hasLine && space >= 0 {
		if at := scriptStart.FindStringIndex(located); at != nil {
			space = at[0]
		}
		symbol.Frame = code.Frame{Method: located[:space], File: ScriptPath(located[space+1:]), Line: line}
	}
	if strings.TrimSpace(symbol.Method) == "" {
		symbol.Method = "(anonymous)"
		if symbol.File != "" {
			symbol.Method += fmt.Sprintf("@%s:%d", path.Base(symbol.File), symbol.Line)
		}
	}
	return symbol
}

// cutNumber removes a final ":N".
func cutNumber(text string) (rest string, n int32, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	number, err := strconv.ParseUint(text[colon+1:], 10, 31)
	if colon < 0 || err != nil {
		return text, 0, false
	}
	return text[:colon], int32(number), true
}

// ScriptPath turns the URL of an ES module into its path, and leaves other script names as they are.
func ScriptPath(script string) string {
	if escaped, ok := strings.CutPrefix(script, "file://"); ok {
		if file, err := url.PathUnescape(escaped); err == nil {
			return file
		}
	}
	return script
}
