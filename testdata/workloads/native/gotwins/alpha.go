//go:build !omega

package main

var spin = alpha

func alpha() {
	for i := range 1 << 20 {
		sink += i
	}
}
