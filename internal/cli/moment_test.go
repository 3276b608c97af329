package cli_test

import (
	"testing"
	"time"

	"github.com/felloe-hq/felloe/internal/cli"
)

func TestAMomentIsASpanOrATime(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"90m": now.Add(90 * time.Minute), " 30D ": now.AddDate(0, 0, 30), "1.5d": now.Add(36 * time.Hour),
		"2030-01-31": time.Date(2030, 1, 31, 0, 0, 0, 0, time.Local), "2030-01-31 17:00": time.Date(2030, 1, 31, 17, 0, 0, 0, time.Local),
		"2030-01-01T08:00:00+08:00": now,
		"":                          {}, "0": {}, "-1h": {}, "30": {}, "d": {}, "999999d": {}, "2030-02-30": {},
	} {
		var moment cli.Moment
		if err := moment.Set(text); (err != nil) != want.IsZero() || !moment.After(now).Equal(want) {
			t.Errorf("%q: got %s, %v; want %s", text, moment.After(now), err, want)
		}
	}
}
