package refusal_test

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/proffs/proffs/collector/refusal"
)

func ExampleNew() {
	err := refusal.New(refusal.Denied, "cannot save: %w; choose another directory", fs.ErrPermission)
	fmt.Println(err)
	fmt.Println(errors.Is(err, fs.ErrPermission))
	// Output:
	// cannot save: permission denied; choose another directory
	// true
}

func ExampleCauseOf() {
	err := fmt.Errorf("line 3: %w", refusal.New(refusal.NotFound, "there is no counter %q", "faults"))
	fmt.Println(refusal.CauseOf(err) == refusal.NotFound)
	fmt.Println(refusal.CauseOf(errors.New("any other error")) == refusal.Failed)
	// Output:
	// true
	// true
}

func ExampleNear() {
	fmt.Println(refusal.Near("mehtods", []string{"images", "methods", "threads"}))
	// Output:
	// [methods]
}

func ExampleDidYouMean() {
	commands := []string{"start", "stop", "reset"}
	fmt.Println("unknown command sttop" + refusal.DidYouMean("sttop", commands))
	fmt.Println("unknown command dump" + refusal.DidYouMean("dump", commands))
	// Output:
	// unknown command sttop; did you mean stop?
	// unknown command dump
}
