package hub

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/hub/store"
)

func TestALimitedWatcherHearsOfTheHubsTroubleButNotItsCause(t *testing.T) {
	cause := errors.New("cannot write vault/salaries.csv")
	for _, c := range []struct {
		projects     []string
		err          error
		want, hidden string
	}{
		{nil, diskFull{"/data", cause}, "salaries", "\n"},
		{[]string{"shop"}, diskFull{"/data", cause}, "disk is full", "salaries"},
		{[]string{"shop"}, cause, "its log", "salaries"},
	} {
		db := expect.Must(store.OpenBolt(filepath.Join(t.TempDir(), "hub.db")))
		h := New(Config{Store: db, Log: slog.New(slog.DiscardHandler)})
		ctx, stop := context.WithCancel(WithCaller(t.Context(), &pb.Identity{Projects: c.projects}))
		var heard string
		_ = h.Watch(ctx, &pb.WatchEventsRequest{Follow: true}, func(batch *pb.WatchEventsResponse) error {
			if heard = batch.GetTrouble(); heard != "" {
				stop()
			}
			h.complain(c.err)
			return nil
		})
		stop()
		expect.OK(t, db.Close())
		if !strings.Contains(heard, c.want) || strings.Contains(heard, c.hidden) {
			t.Errorf("a watcher of %v heard %q, want %q without %q", c.projects, heard, c.want, c.hidden)
		}
	}
}
