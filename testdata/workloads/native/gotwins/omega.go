//go:build omega

package main

var spin = omega

func omega() {
	for i := range 1 << 20 {
		sink += i
	}
}
