package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func decode[M proto.Message](t *testing.T, text string, message M) M {
	t.Helper()
	if err := protojson.Unmarshal([]byte(text), message); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return message
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func wantNoText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q should not be in:\n%s", phrase, text)
		}
	}
}

// wantStates checks the states of a result's tasks, in order.
func wantStates(t *testing.T, result *pb.RunResult, want ...string) {
	t.Helper()
	var got []string
	for _, task := range result.GetTasks() {
		got = append(got, task.GetState())
	}
	wantEqual(t, "the tasks' states", got, want)
}

// wantWork checks which of the agent's files, those named *.txt, a commit holds.
func (w *world) wantWork(revision string, want ...string) {
	w.t.Helper()
	got := slices.DeleteFunc(w.tree(revision), func(name string) bool { return !strings.HasSuffix(name, ".txt") })
	wantEqual(w.t, "the work on "+revision, got, want)
}

// wantNothingLanded checks that a run ended with an error code, and that neither its tip nor any branch left HEAD.
func (w *world) wantNothingLanded(result *pb.RunResult, code string) {
	w.t.Helper()
	head := w.Git("rev-parse", "HEAD")
	wantEqual(w.t, "the error's code", result.GetError().GetCode(), code)
	wantEqual(w.t, "completed tasks", result.GetProgress().GetCompletedTasks(), 0)
	wantEqual(w.t, "the result's commit", result.GetCommit(), head)
	wantEqual(w.t, "new commits on branches", w.Git("rev-list", "--branches", "^HEAD"), "")
}

// wantLedger checks every line of the ledger after its title, with A..B for each range of commits.
func (w *world) wantLedger(want ...string) {
	w.t.Helper()
	text := regexp.MustCompile(`\b[0-9a-f]{7}\.\.[0-9a-f]{7}\b`).ReplaceAllString(w.read(outDir+"/progress.md"), "A..B")
	wantEqual(w.t, "the ledger", strings.Split(strings.TrimSuffix(text, "\n"), "\n")[1:], want)
}
