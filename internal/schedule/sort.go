package schedule

import (
	"container/heap"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// sort finds the order closest to the file's. Where a dependency points forward
// in the file, the implied edge that contradicts it is dropped.
func (g *Graph) sort(tasks []*pb.PlanTask) error {
	type follower struct {
		position int
		implied  bool
	}
	followers := make([][]follower, len(g.Nodes))
	waits, stated := make([]int, len(g.Nodes)), make([]int, len(g.Nodes))
	var free, nearlyFree positions
	for i, node := range g.Nodes {
		for _, edge := range node.Edges {
			followers[edge.On] = append(followers[edge.On], follower{i, edge.implied})
			waits[i]++
			if !edge.implied {
				stated[i]++
			}
		}
		if waits[i] == 0 {
			heap.Push(&free, i)
		} else if stated[i] == 0 {
			heap.Push(&nearlyFree, i)
		}
	}

	placed := make([]bool, len(g.Nodes))
	for len(free)+len(nearlyFree) > 0 {
		source := &free
		if len(free) == 0 {
			source = &nearlyFree
		}
		i := heap.Pop(source).(int)
		if placed[i] {
			continue
		}
		g.Nodes[i].Edges = slices.DeleteFunc(g.Nodes[i].Edges, func(edge Edge) bool { return !placed[edge.On] })
		placed[i] = true
		g.order = append(g.order, i)
		for _, f := range followers[i] {
			if waits[f.position]--; waits[f.position] == 0 {
				heap.Push(&free, f.position)
			}
			if f.implied {
				continue
			}
			if stated[f.position]--; stated[f.position] == 0 {
				heap.Push(&nearlyFree, f.position)
			}
		}
	}
	if stuck := slices.Index(placed, false); stuck >= 0 {
		return g.cycleFrom(stuck, placed, tasks)
	}
	return nil
}

// cycleFrom follows stated edges among unplaced tasks, of which each has one, until it comes round.
func (g *Graph) cycleFrom(i int, placed []bool, tasks []*pb.PlanTask) error {
	var ids []string
	visited := map[int]int{}
	for {
		ids = append(ids, tasks[i].GetId())
		if start, again := visited[i]; again {
			return fault(tasks[i], "the dependencies form a cycle: %s; remove one of them", strings.Join(ids[start:], " -> "))
		}
		visited[i] = len(ids) - 1
		edges := g.Nodes[i].Edges
		i = edges[slices.IndexFunc(edges, func(edge Edge) bool { return !edge.implied && !placed[edge.On] })].On
	}
}

// positions is a min-heap.
type positions []int

func (p positions) Len() int           { return len(p) }
func (p positions) Less(i, j int) bool { return p[i] < p[j] }
func (p positions) Swap(i, j int)      { p[i], p[j] = p[j], p[i] }
func (p *positions) Push(x any)        { *p = append(*p, x.(int)) }
func (p *positions) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}
