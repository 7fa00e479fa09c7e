package pace

import (
	"testing"
	"time"
)

func TestAlarm(t *testing.T) {
	a, err := NewAlarm()
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, a.Close).Stop() // a sleep that does not end then fails
	for range 20 {
		a.Wake()
		a.Wake()
		if !a.Sleep(time.Hour) {
			t.Fatal("a wake-up before the sleep was missed")
		}
		if began := time.Now(); !a.Sleep(time.Millisecond) || time.Since(began) < time.Millisecond {
			t.Fatalf("a sleep of 1 ms took %v", time.Since(began))
		}
		go a.Wake()
		if !a.Sleep(time.Hour) {
			t.Fatal("a wake-up during the sleep was missed")
		}
	}
	go a.Close()
	if a.Sleep(time.Hour) || a.Sleep(0) {
		t.Error("it sleeps after Close")
	}
}
