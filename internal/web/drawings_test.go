package web

import (
	"fmt"
	"image"
	"math/rand/v2"
	"testing"
	"time"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func randomPlan(random *rand.Rand, size int) (rows []taskRow, edges int) {
	for i := range size {
		placement := &pb.Placement{Key: fmt.Sprint(i), Layer: 1}
		for range random.IntN(3) * min(i, 1) {
			before := rows[i-1-random.IntN(min(i, 1+size/10))].GetPlacement()
			placement.Edges, placement.Layer = append(placement.Edges, &pb.Edge{Key: before.GetKey()}), max(placement.GetLayer(), before.GetLayer()+1)
			edges++
		}
		rows = append(rows, taskRow{Task: &pb.Task{Id: fmt.Sprint(i), Placement: placement}})
	}
	return rows, edges
}

func TestAnyPlanIsDrawnInReadingOrderWithNothingHidden(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 2, 7, 20, maxCards, maxCards + 1, 1000} {
		rows, edges := randomPlan(random, size)
		g := drawGraph(rows)
		wantEqual(t, "nodes and arrows", []int{len(g.Nodes), len(g.Arrows)}, []int{size, edges})
		box := func(n *node) image.Rectangle { return image.Rect(n.X, n.Y, n.X+g.Node.Width, n.Y+g.Node.Height) }
		for i, n := range g.Nodes {
			if !box(n).In(image.Rect(0, 0, g.Width, g.Height)) || g.Width > 1240 {
				t.Fatalf("of %d tasks, %d is at %v in a drawing of %d by %d", size, i, box(n), g.Width, g.Height)
			}
			for j, other := range g.Nodes {
				if i != j && box(n).Overlaps(box(other)) {
					t.Fatalf("of %d tasks, %d covers %d", size, i, j)
				}
				if n.GetPlacement().GetLayer() < other.GetPlacement().GetLayer() && (n.band > other.band || n.band == other.band && n.X >= other.X) {
					t.Fatalf("of %d tasks, %d is drawn after %d", size, i, j)
				}
			}
		}
	}
}

func TestTitlesWrapOnceAndByWidth(t *testing.T) {
	wantEqual(t, "a short title", twoLines("Two-factor\ncodes"), []string{"Two-factor codes"})
	wantEqual(t, "a long title", twoLines("Add the users table and its migration and then some more"), []string{"Add the users table", "and its migration an…"})
	wantEqual(t, "a Chinese title", twoLines("导出订单并且按照日期筛选全部记录"), []string{"导出订单并且按照日期", "筛选全部记录"})
}

func TestTheTimelineStacksOverlapsAndCutsOutTheNight(t *testing.T) {
	evening := time.Date(2026, 3, 1, 22, 0, 0, 0, time.UTC)
	job := func(worker string, from, to int) attempt {
		return attempt{worker: worker, start: evening.Add(time.Duration(from) * time.Minute), end: evening.Add(time.Duration(to) * time.Minute)}
	}
	drawn := drawTimeline([]attempt{job("b", 600, 650), job("a", 0, 20), job("a", 10, 40), job("a", 20, 38), job("b", 42, 50)})
	var bars []string
	for _, worker := range drawn.Workers {
		for _, b := range worker.Bars {
			bars = append(bars, fmt.Sprintf("%s lane %d: %v+%v", worker.Name, b.Y/laneHeight, b.X, b.Width))
		}
	}
	wantEqual(t, "the bars", bars, []string{"a lane 0: 0+20", "a lane 1: 10+30", "a lane 0: 20+18", "b lane 0: 42+8", "b lane 0: 50+50"})
	wantEqual(t, "the cuts", drawn.Cuts, []float64{50})
	wantEqual(t, "the time at work", drawn.Worked, 98*time.Minute)
	var labels []string
	for _, tick := range drawn.Ticks {
		labels = append(labels, tick.AsTime().Format("15:04"))
	}
	wantEqual(t, "the axis", labels, []string{"22:00", "22:25", "22:50", "08:25", "08:50"})
}
