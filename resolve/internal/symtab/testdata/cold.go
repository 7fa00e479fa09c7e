package main

//go:noinline
func cold() { println() }

func main() { cold() }
