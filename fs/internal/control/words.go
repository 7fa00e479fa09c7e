package control

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/proffs/proffs/collector/refusal"
)

const byteOrderMark = "\ufeff"

// split cuts a line into words as a shell does, with quotes, backslashes and comments, but no expansion.
func split(line string) ([]string, error) {
	if strings.Contains(line, "\x00") {
		return nil, refusal.New(refusal.Invalid, "the line has a NUL byte, as UTF-16 text does; save commands as UTF-8")
	}
	if strings.Contains(line, "\x1b") {
		return nil, refusal.New(refusal.Invalid, "the line has a terminal's escape code, as coloured output does; give plain text")
	}
	var (
		words   []string
		word    []byte
		started bool // "" is a word too
		quote   rune
	)
	for rest := strings.TrimPrefix(line, byteOrderMark); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		character := rest[:size]
		rest = rest[size:]
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case r == '\\' && quote == 0 && rest == "":
			return nil, refusal.New(refusal.Invalid, `the line ends in \; write each command on one line`)
		case r == '\\' && (quote == 0 || quote == '"' && rest != "" && strings.Contains("\"\\$`", rest[:1])):
			word, started, rest = append(word, rest[0]), true, rest[1:]
		case quote != 0:
			word = append(word, character...)
		case r == '\'' || r == '"':
			quote, started = r, true
		case strings.ContainsRune("‘’“”", r):
			return nil, refusal.New(refusal.Invalid, `%c is a typographic quote; use ' or "`, r)
		case r == ';': // or `save a;reset` would save the session "a;reset"
			return nil, refusal.New(refusal.Invalid, "a ; does not end a command; write one command a line, and quote a ; in a name")
		case r == '#' && !started:
			rest = ""
		case !unicode.IsSpace(r):
			word, started = append(word, character...), true
		case started:
			words, word, started = append(words, string(word)), word[:0], false
		}
	}
	if quote != 0 {
		return nil, refusal.New(refusal.Invalid, "the quote %c is not closed; end it on the same line", quote)
	}
	if started {
		words = append(words, string(word))
	}
	return words, nil
}

// join is the inverse of split. It quotes only a word's value, as people do: filter='a == 1'.
func join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word != "" && !strings.ContainsFunc(word, needsQuotes) {
			continue
		}
		key := ""
		if end := strings.IndexByte(word, '=') + 1; !strings.ContainsFunc(word[:end], needsQuotes) {
			key, word = word[:end], word[end:]
		}
		quoted[i] = key + "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

func needsQuotes(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("=_-+.,:/@%", r)
}

// joinAssignments rejoins `hz = 99`, `hz =99` and `hz= 99`. In `hz= paused` the second word is an option, and stays one.
func joinAssignments(words []string, isKey func(string) bool) []string {
	var closed []string
	open := false // the last word is KEY= with no value
	for _, word := range words {
		last := len(closed) - 1
		key, _, assigns := strings.Cut(word, "=")
		switch {
		case last >= 0 && assigns && key == "" && !strings.Contains(closed[last], "="):
			closed[last] += word
		case open && !isKey(key) && (!assigns || strings.ContainsAny(key, " !<>") || strings.Contains(word, "==")):
			closed[last] += word
		default:
			closed = append(closed, word)
		}
		newest := closed[len(closed)-1]
		open = newest != "" && strings.IndexByte(newest, '=') == len(newest)-1
	}
	return closed
}
