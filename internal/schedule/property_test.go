package schedule_test

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/schedule"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// drawPlan draws dependencies that point both ways in the file, and form no cycle.
func drawPlan(t *rapid.T) *pb.Plan {
	plan := &pb.Plan{}
	for i := range rapid.IntRange(1, 12).Draw(t, "tasks") {
		plan.Tasks = append(plan.Tasks, &pb.PlanTask{
			Id: strconv.Itoa(i), OrderStated: rapid.Bool().Draw(t, "stated"), Done: rapid.IntRange(0, 5).Draw(t, "done") == 5,
			Files: rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "s/a", "s/b", "s/t/a", "s/t", "s"}), 0, 2).Draw(t, "files"),
		})
	}
	hidden := rapid.Permutation(plan.GetTasks()).Draw(t, "order")
	for i := 1; i < len(hidden); i++ {
		earlier := rapid.SliceOfN(rapid.Map(rapid.SampledFrom(hidden[:i]), (*pb.PlanTask).GetId), 0, 1)
		hidden[i].Needs, hidden[i].After = earlier.Draw(t, "needs"), earlier.Draw(t, "after")
	}
	return plan
}

// mayCollide reports whether two tasks share a file, or the plan leaves it open whether they do.
func mayCollide(a, b *pb.PlanTask, parallel bool) bool {
	if !a.GetOrderStated() && !b.GetOrderStated() && parallel && (len(a.GetFiles()) == 0 || len(b.GetFiles()) == 0) {
		return true
	}
	return slices.ContainsFunc(a.GetFiles(), func(x string) bool {
		return slices.ContainsFunc(b.GetFiles(), func(y string) bool { return strings.HasPrefix(x+"/", y+"/") || strings.HasPrefix(y+"/", x+"/") })
	})
}

func TestTwoTasksOnOneDeclaredFileAreNeverReadyTogether(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, parallel := drawPlan(t), rapid.Bool().Draw(t, "parallel")
		graph, err := schedule.Build(plan, parallel)
		if err != nil {
			t.Fatal(err)
		}
		tasks := plan.GetTasks()
		run := &pb.Run{BaseChecked: true, Settings: &pb.RunSettings{AllowPartial: rapid.Bool().Draw(t, "allowPartial")}}
		for _, task := range tasks {
			run.Standings = append(run.Standings, map[bool]pb.Standing{false: pb.Standing_STANDING_HELD, true: pb.Standing_STANDING_COMPLETED}[task.GetDone()])
		}
		for {
			assess(graph, run)
			var ready []int
			for i, standing := range run.GetStandings() {
				if standing != pb.Standing_STANDING_READY {
					continue
				}
				for _, other := range ready {
					if mayCollide(tasks[i], tasks[other], parallel) {
						t.Fatalf("tasks %d and %d are ready together", other, i)
					}
				}
				for _, id := range tasks[i].GetNeeds() {
					if needed, _ := strconv.Atoi(id); run.GetStandings()[needed] != pb.Standing_STANDING_COMPLETED {
						t.Fatalf("task %d is ready without %d", i, needed)
					}
				}
				ready = append(ready, i)
			}
			if len(ready) == 0 {
				break
			}
			ends := []pb.Standing{pb.Standing_STANDING_COMPLETED, pb.Standing_STANDING_COMPLETED, pb.Standing_STANDING_FAILED}
			run.Standings[rapid.SampledFrom(ready).Draw(t, "task")] = rapid.SampledFrom(ends).Draw(t, "end")
		}
		halted := !run.GetSettings().GetAllowPartial() && slices.Contains(run.GetStandings(), pb.Standing_STANDING_FAILED)
		if !halted && slices.Contains(run.GetStandings(), pb.Standing_STANDING_HELD) {
			t.Fatalf("a task is held for ever: %v", run.GetStandings())
		}
	})
}
