package schedule_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/schedule"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// planOf reads tasks separated by semicolons and numbered from 1. In each, "needs=N" and
// "after=N" are edges, "stated" says that those are all of them, and other words are files.
func planOf(text string) *pb.Plan {
	plan := &pb.Plan{}
	for i, words := range strings.Split(text, ";") {
		task := &pb.PlanTask{Id: strconv.Itoa(i + 1)}
		for word := range strings.FieldsSeq(words) {
			switch name, value, _ := strings.Cut(word, "="); name {
			case "needs":
				task.Needs = append(task.Needs, value)
			case "after":
				task.After = append(task.After, value)
			case "stated":
				task.OrderStated = true
			default:
				task.Files = append(task.Files, word)
			}
		}
		plan.Tasks = append(plan.Tasks, task)
	}
	return plan
}

func build(t testing.TB, plan *pb.Plan, parallel bool) *schedule.Graph {
	t.Helper()
	graph, err := schedule.Build(plan, parallel)
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func TestTasksFallIntoLayers(t *testing.T) {
	for _, c := range []struct {
		name, plan string
		parallel   bool
		layers     string
	}{
		{"file order by default", "a; b; c", false, "[1 2 3]"},
		{"a stated order is all of it", "stated; stated; stated needs=1 after=2;", false, "[1 1 2 3]"},
		{"a forward dependency wins and the rest stay in line", "needs=3; ; ; ;", false, "[3 1 2 4 5]"},
		{"file order gives way only where it must", "stated needs=3; ; stated", false, "[2 3 1]"},
		{"disjoint files run together", "a; b; c", true, "[1 1 1]"},
		{"a shared file keeps file order", "a; b; ./a c; c", true, "[1 1 2 3]"},
		{"also among stated tasks", "stated a; stated a", false, "[1 2]"},
		{"and follows a forward dependency", "a needs=2; a", true, "[2 1]"},
		{"a folder covers what is in it", "src/a; src/b; src/; src/c; srcs/d", true, "[1 1 2 3 1]"},
		{"a glob covers its folder", "src/a.go; src/*.go; docs/a.go", true, "[1 2 1]"},
		{"unknown files could be any", "a; b; ; c; d", true, "[1 1 2 3 3]"},
		{"also across a forward dependency", "a needs=3; ; b; ", true, "[3 1 2 4]"},
	} {
		var layers []int
		for _, node := range build(t, planOf(c.plan), c.parallel).Nodes {
			layers = append(layers, node.Layer)
		}
		if got := fmt.Sprint(layers); got != c.layers {
			t.Errorf("%s: layers %s, want %s", c.name, got, c.layers)
		}
	}
}

func TestChainsAncestorsAndEdgesDescribeATasksPlace(t *testing.T) {
	g := build(t, planOf("a; b; a needs=1; a"), true)
	if got := fmt.Sprint(g.Nodes[0].Chain, g.Nodes[1].Chain, g.Ancestors(3, 9), g.Ancestors(3, 1), g.Wide); got != "3 1 [0 2] [2] true" {
		t.Errorf("got %s", got)
	}
	if edges := g.EdgesOf(2); len(edges) != 1 || !edges[0].GetNeeded() || edges[0].GetKey() != "1" {
		t.Errorf("a need must outrank a shared file: %v", edges)
	}
}

func TestAPlanThatCannotBeOrderedIsRefused(t *testing.T) {
	for mention, plan := range map[string]*pb.Plan{
		"cycle: 2 -> 4 -> 3 -> 2":        planOf("needs=2; needs=4; after=2; needs=3"),
		"cycle: 1 -> 1":                  planOf("needs=1"),
		`"9", which is not in the plan`:  planOf("needs=9"),
		"tasks.md:7: task \"\" needs an": {Tasks: []*pb.PlanTask{{Id: "1"}, {Id: "1", File: "tasks.md", Line: 7}}},
		"use cheap, standard or capable": {Tasks: []*pb.PlanTask{{Id: "1", Tier: "best"}}},
	} {
		if _, err := schedule.Build(plan, false); err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want %q", err, mention)
		}
	}
}

func TestOnlySmallAndFullySpecifiedTasksAreCheap(t *testing.T) {
	plan := planOf("a b; a b c; ; a; a")
	for _, i := range []int{0, 1, 2, 4} {
		plan.Tasks[i].SpecConstraints = []string{"MUST"}
	}
	plan.Tasks[4].Tier = "capable"
	var tiers []vocab.Tier
	for _, node := range build(t, plan, false).Nodes {
		tiers = append(tiers, node.Tier)
	}
	if got := fmt.Sprint(tiers); got != "[cheap standard standard standard capable]" {
		t.Errorf("got %s", got)
	}
}

// standingLetters are the initials of the standings, in the order of their numbers.
const standingLetters = "?HRAWCFS"

func assess(g *schedule.Graph, run *pb.Run) {
	for _, change := range g.Assess(run) {
		run.Standings[change.Position] = change.Standing
	}
}

func TestATaskStartsWhenItsOwnPredecessorsAreOver(t *testing.T) {
	for _, c := range []struct {
		name, plan    string
		allowPartial  bool
		before, after string
	}{
		{"layers are no barrier", "a; b; a; b", false, "CAHH", "CARH"},
		{"order passes through a done task", "a; a; a", false, "ACH", "ACH"},
		{"a question holds only what follows it", "a; a; b", false, "WHH", "WHR"},
		{"nothing new starts after a block", "a; b; c; d; a", false, "FARRH", "FAHHH"},
		{"partial releases order and skips needs", "; ; needs=1; needs=3;", true, "FHHHH", "FRSSH"},
		{"order passes through a skipped task", "; ; needs=1;", true, "FCSH", "FCSR"},
		{"half a layer failing stops later ones", "a; b; c; d; c", true, "FFCRH", "FFCRS"},
		{"less than half does not", "a; b; c; c", true, "FCCH", "FCCR"},
		{"a retry revives what was skipped", "; needs=1", true, "AS", "AH"},
	} {
		run := &pb.Run{BaseChecked: true, Settings: &pb.RunSettings{AllowPartial: c.allowPartial}}
		for _, letter := range c.before {
			run.Standings = append(run.Standings, pb.Standing(strings.IndexRune(standingLetters, letter)))
		}
		assess(build(t, planOf(c.plan), true), run)
		got := ""
		for _, standing := range run.GetStandings() {
			got += string(standingLetters[standing])
		}
		if got != c.after {
			t.Errorf("%s: %s became %s, want %s", c.name, c.before, got, c.after)
		}
	}
}

func TestNothingStartsBeforeTheBaseIsChecked(t *testing.T) {
	if changes := build(t, planOf("a"), false).Assess(&pb.Run{Standings: []pb.Standing{pb.Standing_STANDING_HELD}}); len(changes) > 0 {
		t.Errorf("got %v", changes)
	}
}

// tangle is a plan with shared files and folders, unknown files and dependencies in both directions.
func tangle(tasks int) *pb.Plan {
	words := make([]string, tasks)
	for i := range words {
		switch {
		case i%50 == 49:
		case i%10 == 9:
			words[i] = "src"
		case i%10 == 3:
			words[i] = fmt.Sprintf("stated needs=%d", i+3)
		default:
			words[i] = fmt.Sprintf("src/%d/%d.go docs/%d.md after=%d", i%7, i, i%20, i/2+1)
		}
	}
	words[0] = ""
	return planOf(strings.Join(words, ";"))
}

func TestEdgesGrowLinearly(t *testing.T) {
	for name, plan := range map[string]*pb.Plan{
		"tangle":             tangle(2000),
		"unknown then known": planOf(strings.Repeat("stated;", 1000) + strings.Repeat("a;", 999)),
		"files then folders": planOf(strings.Repeat("stated src/a src/b;", 1000) + strings.Repeat("stated src;", 999)),
	} {
		edges := 0
		for _, node := range build(t, plan, true).Nodes {
			edges += len(node.Edges)
		}
		if edges > 20*2000 {
			t.Errorf("%s: 2000 tasks have %d edges", name, edges)
		}
	}
}

// BenchmarkLayering reports ns/task, which stays level as the plan grows.
func BenchmarkLayering(b *testing.B) {
	for _, tasks := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(tasks), func(b *testing.B) {
			plan := tangle(tasks)
			run := &pb.Run{BaseChecked: true, Standings: slices.Repeat([]pb.Standing{pb.Standing_STANDING_HELD}, tasks)}
			for b.Loop() {
				build(b, plan, true).Assess(run)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*tasks), "ns/task")
		})
	}
}
