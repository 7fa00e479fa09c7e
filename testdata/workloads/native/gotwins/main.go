// Command gotwins spins in main.alpha or, with the build tag omega, in main.omega. The two builds have one size.
package main

import "syscall"

var sink int //nolint:unused // written so that the work is not optimized away

func main() {
	for usage := (syscall.Rusage{}); usage.Utime.Nano()+usage.Stime.Nano() < 100e6; {
		spin()
		if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
			return
		}
	}
}
