package worker

import (
	"os"
	"testing"
	"time"
	_ "time/tzdata"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestSpendingCountsEachAttemptOnceOnItsOwnDay(t *testing.T) {
	s, monday := spending(t.TempDir()), time.Date(2026, 3, 2, 23, 59, 0, 0, time.UTC)
	for _, step := range []struct {
		attempt    string
		day        int
		cost, want float64
	}{{"a", 0, 1, 1}, {"a", 0, 1, 1}, {"b", 0, 2, 3}, {"b", 1, 2, 0}, {"c", 1, 4, 4}, {"d", 2, 8, 8}} {
		now := monday.AddDate(0, 0, step.day)
		if err := s.record(now, step.attempt, &pb.Usage{CostUsd: &step.cost}); err != nil {
			t.Fatal(err)
		}
		if total, err := s.total(now); err != nil || total.GetCostUsd() != step.want {
			t.Errorf("after %+v: %v, %v", step, total, err)
		}
	}
	if _, err := os.Stat(s.folder(monday)); !os.IsNotExist(err) {
		t.Errorf("a day long past is still kept: %v", err)
	}
}

func TestASpentBudgetRestsUntilLocalMidnight(t *testing.T) {
	// In Santiago, 6 September 2026 begins at one o'clock.
	santiago, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	used := &pb.Usage{InputTokens: 60, OutputTokens: 40, CostUsd: proto.Float64(5)}
	for _, day := range []int{4, 5, 30} {
		now := time.Date(2026, 9, day, 22, 0, 0, 0, santiago)
		for _, budget := range []*pb.Budget{{CostUsd: 5}, {Tokens: 100}} {
			if r := restFor(budget, used, now); r == nil || r.until.Sub(now) != 2*time.Hour {
				t.Errorf("%v on day %d: %v", budget, day, r)
			}
		}
		for _, budget := range []*pb.Budget{nil, {}, {CostUsd: 5.01}, {Tokens: 101}} {
			if r := restFor(budget, used, now); r != nil {
				t.Errorf("%v: %v", budget, r)
			}
		}
	}
}
