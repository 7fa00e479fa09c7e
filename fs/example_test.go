package fs_test

import (
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/proffs/proffs/collector"
	"github.com/proffs/proffs/fs"
)

// A mount needs the rights to profile and to use FUSE, so this example is only compiled.
func ExampleTree_Mount() {
	recent := new(fs.Log) // what the file log shows
	logger := slog.New(slog.NewTextHandler(recent, nil))
	c, err := collector.Open(collector.Config{SessionDir: "/var/lib/proffs", Log: logger})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if err := c.NewDefault(false); err != nil {
		log.Fatal(err)
	}
	tree, err := fs.New(c, fs.Config{Version: "example", Log: recent, Logger: logger})
	if err != nil {
		log.Fatal(err)
	}
	mount, err := tree.Mount("/prof")
	if err != nil {
		log.Fatal(err)
	}
	select {
	case <-mount.Done(): // after `umount /prof`
	case <-time.After(time.Hour):
		log.Print(mount.Unmount())
	}
}

func ExampleOverSessions() {
	tree := fs.OverSessions(collector.OpenSessions("../testdata/sessions"))
	for _, path := range []string{"sessions/v1/samples", "sessions/v1/process/shop/stacks"} {
		content, err := tree.Read(path)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(string(content))
	}
	// Output:
	// 22
	// main;total;price 5
	// main;clear_page 3
}

func ExampleTree_CheckReport() {
	tree := fs.OverSessions(collector.OpenSessions("../testdata/sessions"))
	fmt.Println(tree.CheckReport("process/java/last/30s/methods"))
	fmt.Println(tree.CheckReport("process/java/metods"))
	// Output:
	// <nil>
	// process/java/metods: no file or directory "metods"; did you mean methods or method?
}

func ExampleTree_OpenMap() {
	tree := fs.OverSessions(collector.OpenSessions("../testdata/sessions"))
	if err := tree.OpenMap("prod", "../jit/aot/testdata/dumped.map", nil); err != nil {
		log.Fatal(err)
	}
	classes, err := tree.Read("aot/prod/classes")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(classes))
	// Output:
	// # methods  trained class
	//         3        1 shop.Cart
}

func ExamplePrepare() {
	parent, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(parent)
	dir := filepath.Join(parent, "prof")
	if err := fs.Prepare(dir); err != nil {
		log.Fatal(err)
	}
	info, err := os.Stat(dir)
	fmt.Println("created:", err == nil && info.IsDir())
	// Output:
	// created: true
}

func ExampleTree_List() {
	tree := fs.OverSessions(collector.OpenSessions("../testdata/sessions"))
	fmt.Println(tree.List("sessions/v1/counters"))
	// Output: [default faults] <nil>
}

func ExampleElement() {
	fmt.Println("under/" + fs.Element("net/http.(*conn).serve"))
	// Output: under/net%2Fhttp.(*conn).serve
}
