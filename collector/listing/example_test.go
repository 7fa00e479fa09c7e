package listing_test

import (
	"fmt"
	"log"
	"os"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/collector/listing"
)

// request asks for the method price of a saved counter. Its binary and sources are not on this machine, so the listings
// have only the sampled rows, and a note that says why.
func request() listing.Request {
	session, err := collector.OpenSessions("../../testdata/sessions").Open("v1")
	if err != nil {
		log.Fatal(err)
	}
	return listing.Request{
		View:   session.Profiles[0].View,
		Method: func(name string) bool { return name == "price" },
		Reader: collector.Caller{UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()), PID: int32(os.Getpid())},
	}
}

func ExampleLister_Source() {
	for _, section := range listing.New(nil).Source(request()) {
		fmt.Println(section.Title, "has", len(section.Notes), "note")
		for _, row := range section.Rows {
			fmt.Println(row.Samples, "samples on line", row.Line)
		}
	}
	// Output:
	// cart.h in /usr/bin/shop has 1 note
	// 5 samples on line 7
}

func ExampleLister_Asm() {
	for _, section := range listing.New(nil).Asm(request()) {
		fmt.Println(section.Title, "has", len(section.Notes), "note")
		for _, row := range section.Rows {
			fmt.Printf("%d samples at %#x\n", row.Samples, row.Address)
		}
	}
	// Output:
	// /usr/bin/shop has 1 note
	// 5 samples at 0x1200
}
