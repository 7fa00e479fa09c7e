//go:build !amd64

package frame

// Other architectures walk frame pointers.

func layoutAt([]byte, int) layout { return layout{} }

func trampolineLayout(_, _ uint64) layout { return layout{} }
