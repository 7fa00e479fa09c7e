package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"
)

func TestClockTimesActivityAndAgainst(t *testing.T) {
	t.Parallel()
	// Five and a half hours from UTC, with no daylight saving.
	zone, err := time.LoadLocation("Asia/Kolkata")
	Must(t, err)
	if _, err := os.Stat("/usr/share/zoneinfo/Asia/Kolkata"); err != nil { // the daemon would fall back on UTC
		zone = time.UTC
	}
	before := time.Now().Add(-time.Minute).In(zone)
	run := profileHotline(t, buildHotline(t, "gcc").command(), Setup{Env: []string{"TZ=" + zone.String()}})
	run.release()
	run.Ctl("stop")
	run.Ctl("save kept")
	all := run.Int("samples")
	if all == 0 {
		t.Fatal("no samples")
	}
	for _, top := range []string{"", "sessions/kept/"} {
		for path, want := range map[string]int64{
			"time/" + before.Format("15:04") + "..": all, "time/.." + before.Format("2006-01-02 15:04:05"): 0, "time/-1h": all, "last/1h/ago/1d": 0,
		} {
			if got := run.Int(top + path + "/samples"); got != want {
				t.Errorf("%s%s has %d samples, want %d", top, path, got, want)
			}
		}
	}

	var table struct {
		Rows []struct {
			Samples      int64
			Rate, Z      float64
			BaseRate     float64 `json:"base_rate"`
			Time, Method string
		}
	}
	Must(t, json.Unmarshal([]byte(run.Read("step/1s/activity.json")), &table))
	var sum int64
	for _, row := range table.Rows {
		if sum += row.Samples; run.Int("time/"+row.Time+"/samples") != row.Samples {
			t.Errorf("time/%s does not have the %d samples of its row", row.Time, row.Samples)
		}
	}
	if sum != all {
		t.Errorf("activity adds up to %d, want %d", sum, all)
	}

	Must(t, json.Unmarshal([]byte(run.Read("against/session/kept/programs.json")), &table))
	if len(table.Rows) != 1 || table.Rows[0].Rate == 0 || math.Abs(table.Rows[0].BaseRate/table.Rows[0].Rate-1) > 0.01 {
		t.Errorf("against its own session: %+v", table.Rows)
	}
	if svg := run.Read("process/hotline/activity.svg"); !strings.Contains(svg, "CPUs by method") {
		t.Errorf("activity.svg is\n%s", svg)
	}
	_, err = os.ReadFile(run.Path("time/7pm/samples"))
	if reason := fmt.Sprint(err, run.Read("error")); err == nil || !strings.Contains(reason, "19:25") {
		t.Errorf("a time that cannot be read: %s", reason)
	}
}
