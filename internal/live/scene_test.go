package live

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/report"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// busyScene has a task of each sort. Noise goes into every text that an agent, a plan or a worker chooses.
func busyScene(noise string) scene {
	task := func(key, title string, round int32, usage *pb.Usage) *pb.Task {
		return &pb.Task{Id: "r1-" + key, Title: noise + title, Placement: &pb.Placement{Key: noise + key}, Cycle: &pb.Cycle{Round: round}, Usage: usage}
	}
	const active, completed = pb.Standing_STANDING_ACTIVE, pb.Standing_STANDING_COMPLETED
	return scene{
		since: noon.Add(-75 * time.Minute),
		run: &pb.Run{
			Id: "r1", PlanName: noise + "add-auth", State: "running", TotalTasks: 8, Usage: &pb.Usage{CostUsd: proto.Float64(3.5), CostIsPartial: proto.Bool(true)},
			Standings: []pb.Standing{completed, completed, active, active, pb.Standing_STANDING_WAITING, active, pb.Standing_STANDING_FAILED, pb.Standing_STANDING_HELD},
			Settings:  &pb.RunSettings{MaxFixRounds: proto.Int32(5)}, Queue: []*pb.Candidate{{TaskId: "r1-6"}},
		},
		activity: &pb.RunActivity{
			Tasks: []*pb.Task{
				task("3", "Rate limits", 0, nil), task("4", "会话管理与过期", 2, &pb.Usage{CostUsd: proto.Float64(0.42)}),
				task("5", "登录 API", 0, &pb.Usage{InputTokens: 12345}), task("6", "Docs", 0, nil),
			},
			Jobs: []*pb.Job{
				{TaskId: "r1-3", Kind: "implement", LastFailure: noise + "it crashed"},
				{TaskId: "r1-4", Kind: "fix", WorkerId: "w", WorkerName: noise + "mini", StartedAt: timestamppb.New(noon.Add(-83 * time.Second)), Activity: noise + "Edit session.go"},
			},
			Questions: []*pb.Question{{Id: "q1", TaskId: "r1-5", Text: noise + "Which table?", AskedAt: timestamppb.New(noon.Add(-time.Hour))}},
		},
	}
}

func TestTheViewSuitsTheWindow(t *testing.T) {
	for size, want := range map[[2]int]string{
		{100, 10}: `
r1 add-auth  ███████▓▓▓░░░░░░░░░░░░░░░░░░░░  2/8 tasks  1 blocked  1h15m  $3.50+
TASK  TITLE           STEP       ROUND  WORKER  TIME    COST       NOW
3     Rate limits     implement  0/5    -       -       -          queued: it crashed
4     会话管理与过期  fix        2/5    mini    1m23s   $0.42      Edit session.go
5     登录 API        waiting    0/5    -       1h00m   12.3k tok  q1: Which table?
6     Docs            merge      0/5    -       -       -          number 1 in the merge queue`,
		{40, 10}: `
2/8 tasks  1 blocked  1h15m  $3.50+
TASK  TITLE           STEP       TIME
3     Rate limits     implement  -
      queued: it crashed
4     会话管理与过期  fix        1m23s
      Edit session.go
5     登录 API        waiting    1h00m
      q1: Which table?
6     Docs            merge      -
      number 1 in the merge queue`,
		{79, 4}: `
r1 add-auth  ███████▓▓▓░░░░░░░░░░░░░░░░░░░  2/8 tasks  1 blocked  1h15m  $3.50+
5     登录 API      waiting    0/5    -       1h00m   12.3k tok  q1: Which tab…
4     会话管理与…   fix        2/5    mini    1m23s   $0.42      Edit session.…
and 2 more`,
	} {
		got := ansi.Strip(strings.Join(busyScene("").draw(size[0], size[1], noon), "\n"))
		if diff := cmp.Diff(want[1:], got); diff != "" {
			t.Errorf("at %v (-want +got):\n%s\n%s", size, diff, got)
		}
	}
}

func TestNoWindowIsOverrunAndNoTextActsOnTheTerminal(t *testing.T) {
	ownStyle := regexp.MustCompile("\x1b\\[(1|2|3[1236]|33;1)?m")
	for _, noise := range []string{"", "\x1b[2J\x1b[5m\x1b]0;title\a\u009b6n\r\n\t\u202e\xff", strings.Repeat("长👩‍💻é", 20)} {
		s := busyScene(noise)
		asked := &prompt{question: s.activity.GetQuestions()[0], subject: noise}
		asked.take([]byte(strings.Repeat("答案 answer ", 9)))
		for _, width := range []int{1, 2, 3, 9, 20, 21, 39, 60, 79, 200} {
			for _, height := range []int{1, 2, 3, 4, 5, 7, 9, 12, 40} {
				for _, p := range []*prompt{nil, asked} {
					f, _ := compose(s, p, width, height, noon)
					where := fmt.Sprintf("%dx%d", width, height)
					if len(f.lines) > max(height, 2) || len(f.lines) < 2 || f.column > width {
						t.Fatalf("%s has %d lines, and its cursor in column %d", where, len(f.lines), f.column)
					}
					for _, line := range f.lines {
						if text := ownStyle.ReplaceAllString(line, ""); ansi.StringWidth(line) > width || text != report.Plain(text) || strings.ContainsAny(text, "\t\n") {
							t.Fatalf("%s has the line %q", where, line)
						}
					}
				}
			}
		}
	}
}

func TestTheBarIsFullOnlyAtTheEnd(t *testing.T) {
	for done, want := range map[int]string{0: "░░░░░░░░", 1: "█░░░░░░░", 999: "███████░", 1000: "████████"} {
		if got := ansi.Strip(bar(8, 1000, done, 0)); got != want {
			t.Errorf("%d of 1000 is %s", done, got)
		}
	}
}

func TestANarrowedWindowHasMoreRowsToGoBackOver(t *testing.T) {
	f := frame{lines: []string{"", "a会话管理", "> 12345"}, row: 2, column: 7}
	for width, rows := range map[int]int{80: 2, 8: 3, 4: 5} {
		if got := f.home(width); got != "\r"+up(rows) {
			t.Errorf("at width %d the way home is %q, want %d rows", width, got, rows)
		}
	}
}
