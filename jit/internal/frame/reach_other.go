//go:build !amd64

package frame

// Reach knows only x86-64.
func Reach([]byte) int { return 0 }
