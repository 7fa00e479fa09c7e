package main

// int twice(int n) { return 2 * n; }
import "C"

func init() { report.C = uintptr(C.twice) }
