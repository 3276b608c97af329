package worker

import (
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func TestSubjectNamesOnlyAStageWithAPrompt(t *testing.T) {
	for want, stage := range map[string]*pb.Stage{
		"Task 2: Sessions":          {Name: "develop"},
		"Task 2 (design): Sessions": {Name: "design", Prompt: "Write the design."},
	} {
		if got := subject(&pb.Assignment{TaskPlanId: "2", TaskTitle: "Sessions", Stage: stage}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
