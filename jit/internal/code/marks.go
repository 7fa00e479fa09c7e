package code

// The methods of frames that have no name.
const (
	Unknown   = "[unknown]"
	Ambiguous = "[ambiguous]"
)

// Marked returns a name that is Unknown or Ambiguous, with its cause and the next step.
func Marked(method, hint string) *Name {
	return &Name{Frames: []Frame{{Method: method}}, Hint: hint}
}
