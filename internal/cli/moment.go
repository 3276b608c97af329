package cli

import (
	"errors"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// When writes a time for people.
func When(at *timestamppb.Timestamp) string { return at.AsTime().Local().Format(time.DateTime) }

// Moment is a flag that takes a time, or a span from now.
type Moment struct {
	text string
	at   time.Time
	span time.Duration
}

// Set implements pflag.Value. A time with no zone is local.
func (m *Moment) Set(text string) error {
	text = strings.TrimSpace(text)
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m = Moment{text: text, at: at}
			return nil
		}
	}
	span, valid := ParseSpan(text)
	if !valid {
		return errors.New(`give a span such as 90m, 12h or 30d, or a time such as 2030-01-31 or "2030-01-31 17:00"`)
	}
	*m = Moment{text: text, span: span}
	return nil
}

// ParseSpan reads a length of time above zero, such as 90m, 12h or 30d.
func ParseSpan(text string) (span time.Duration, valid bool) {
	text, scale := strings.ToLower(strings.TrimSpace(text)), int64(1)
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		text, scale = days+"h", 24
	}
	span, err := time.ParseDuration(text)
	return span * time.Duration(scale), err == nil && span > 0 && int64(span) <= math.MaxInt64/scale
}

func (m *Moment) String() string { return m.text }

// Type implements pflag.Value.
func (*Moment) Type() string { return "WHEN" }

// Given reports whether the flag was set.
func (m *Moment) Given() bool { return m.text != "" }

// After returns the time, taking a span to lie ahead.
func (m *Moment) After(now time.Time) time.Time { return m.from(now, m.span) }

// Before returns the time, taking a span to lie behind.
func (m *Moment) Before(now time.Time) time.Time { return m.from(now, -m.span) }

func (m *Moment) from(now time.Time, span time.Duration) time.Time {
	if span == 0 {
		return m.at
	}
	return now.Add(span)
}
