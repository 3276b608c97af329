package hub_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestNothingRunsAheadOnATaskThatHasSpentItsBudget(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tokens float64
		then   []string
	}{
		"with some left": {9, []string{"implement r1-2", "review r1-1"}},
		"with none left": {10, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				req := w.request("", "1")
				req.Settings.Ahead, req.Settings.TaskBudget = proto.Int32(1), &pb.Budget{Tokens: 10}
				w.begin(2, req)
				first := w.job("implement r1-1")
				done := first.wellDone()
				done.Usage = &pb.Usage{InputTokens: c.tokens}
				first.finish(done)
				w.do("check r1-1")
				w.expect(c.then...)
			})
		})
	}
}
