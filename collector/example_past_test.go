package collector_test

import (
	"fmt"
	"log"
	"time"

	"github.com/proffs/proffs/collector"
)

// Keep the samples on disk, and ask what a process did in the last hour, whichever daemon ran then.
func ExampleCollector_KeepPast() {
	c, err := collector.Open(collector.Config{SessionDir: "/var/lib/proffs", Settings: []string{"retain=30d"}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	for _, step := range []func() error{c.KeepPast, func() error { return c.NewDefault(false) }, c.Past().Flush} {
		if err := step(); err != nil {
			log.Print(err)
			return
		}
	}
	profile, err := c.Past().Profile("default", collector.Window{From: time.Now().Add(-time.Hour), Timeless: true}, collector.Lines)
	if err != nil {
		log.Print(err)
		return
	}
	profile.View = profile.View.Process(4211, 0)
	if err := c.SaveView("to-send", true, "past/last/1h/process/4211", profile); err != nil {
		log.Print(err)
	} else if _, running := c.Past().Process(4211); !running {
		fmt.Println(c.Past().Delete())
	}
}

// Look at a machine after a crash, with no collector.
func ExampleSessions_Past() {
	sessions := collector.OpenSessions("/var/lib/proffs")
	fmt.Println("the last crash:", sessions.Crash())
	fmt.Println(sessions.Past().Counters())
	fmt.Println(sessions.Past().Status())
	if saved, err := sessions.WithFile("sent", "/tmp/to-send.proffs").Open("sent"); err == nil {
		fmt.Println(saved.Status)
	}
}
