package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/felloe-hq/felloe/internal/report"
)

const (
	// maxCards is the most tasks that are drawn with their titles. More become small squares.
	maxCards = 60
	// maxArrows is where arrows would hide more than they show.
	maxArrows  = 3000
	titleCells = 21
)

// grid is the measures of a drawing, in pixels.
type grid struct {
	Width, Height int
	gapX, gapY    int
	// gutter parts two bands. Arrows run along it from the end of one to the start of the next.
	gutter        int
	columns, rows int
}

// Inner is the width that a card has for text.
func (m grid) Inner() int { return m.Width - 20 }

// graph is a run's tasks, layer by layer from left to right. Like text, it wraps into bands.
type graph struct {
	Width, Height int
	Node          grid
	Cards         bool
	Nodes         []*node
	Arrows        []arrow
}

type node struct {
	taskRow
	X, Y  int
	Lines []string
	band  int
}

// Caption names a task and says how it stands.
func (n *node) Caption() string {
	state := strings.Join(append([]string{n.Badge.Word}, n.Left.Remarks()...), ", ")
	return report.OneLine(fmt.Sprintf("%s %.80s: %s", n.GetPlacement().GetKey(), n.GetTitle(), state))
}

type arrow struct {
	Path string
	// From and To are task ids.
	From, To string
	Needed   bool
}

func drawGraph(rows []taskRow) graph {
	g := graph{Cards: true, Node: grid{Width: 168, Height: 66, gapX: 36, gapY: 12, gutter: 36, columns: 6, rows: 8}}
	if len(rows) > maxCards {
		g = graph{Node: grid{Width: 14, Height: 14, gapX: 14, gapY: 4, gutter: 12, columns: 41, rows: 25}}
	}
	byKey, layers := map[string]*node{}, map[int32][]*node{}
	for _, row := range rows {
		n := &node{taskRow: row}
		if g.Cards {
			n.Lines = twoLines(row.GetTitle())
		}
		placement := row.GetPlacement()
		g.Nodes, byKey[placement.GetKey()] = append(g.Nodes, n), n
		// The tasks that the hub adds have no layer, and come last.
		layer := cmp.Or(placement.GetLayer(), int32(len(rows))+1)
		layers[layer] = append(layers[layer], n)
	}
	var columns [][]*node
	rank := map[string]int{}
	for _, number := range slices.Sorted(maps.Keys(layers)) {
		layer := untangled(layers[number], rank)
		parts := (len(layer) + g.Node.rows - 1) / g.Node.rows
		columns = slices.AppendSeq(columns, slices.Chunk(layer, (len(layer)+parts-1)/parts))
	}
	g.connect(byKey, g.place(columns))
	return g
}

// untangled orders a layer by where its tasks' predecessors are, so that fewer arrows cross, and notes the order in rank.
func untangled(layer []*node, rank map[string]int) []*node {
	pull := make(map[*node]float64, len(layer))
	for _, n := range layer {
		edges := n.GetPlacement().GetEdges()
		for _, edge := range edges {
			pull[n] += float64(rank[edge.GetKey()]) / float64(len(edges))
		}
	}
	slices.SortStableFunc(layer, func(a, b *node) int { return cmp.Compare(pull[a], pull[b]) })
	for i, n := range layer {
		rank[n.GetPlacement().GetKey()] = 2*i - len(layer)
	}
	return layer
}

// place gives each node its position, and returns the height of the gutter above each band.
func (g *graph) place(columns [][]*node) (gutters []int) {
	// A card's flag hangs over its lower edge.
	const margin, flagRoom = 4, 10
	m, top := g.Node, margin
	pitchX, pitchY := m.Width+m.gapX, m.Height+m.gapY
	for band := range slices.Chunk(columns, m.columns) {
		tallest := len(slices.MaxFunc(band, func(a, b []*node) int { return cmp.Compare(len(a), len(b)) }))
		for i, column := range band {
			for j, n := range column {
				n.X, n.Y, n.band = m.gapX/2+margin+i*pitchX, top+(tallest-len(column))*pitchY/2+j*pitchY, len(gutters)
			}
		}
		gutters = append(gutters, top-m.gutter/2)
		bottom := top + tallest*pitchY - m.gapY
		g.Width, g.Height, top = max(g.Width, len(band)*pitchX+2*margin), bottom+flagRoom, bottom+m.gutter
	}
	return gutters
}

func (g *graph) connect(byKey map[string]*node, gutters []int) {
	m := g.Node
	for _, to := range g.Nodes {
		for _, edge := range to.GetPlacement().GetEdges() {
			from := byKey[edge.GetKey()]
			if from == nil {
				continue
			}
			if len(g.Arrows) == maxArrows {
				g.Arrows = nil
				return
			}
			x1, y1, x2, y2 := from.X+m.Width, from.Y+m.Height/2, to.X, to.Y+m.Height/2
			turn := m.gapX / 2
			path := fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %d", x1, y1, x2-m.gapX, x2-turn, y1, x2-turn-m.gapX/6, y2, x2, y2)
			if from.band != to.band {
				path = fmt.Sprintf("M%d %dh%dV%dH%dV%dH%d", x1, y1, turn, gutters[to.band], x2-turn, y2, x2)
			}
			g.Arrows = append(g.Arrows, arrow{path, from.GetId(), to.GetId(), edge.GetNeeded()})
		}
	}
}

// Wires is all the arrows as one path, which is how a large graph is drawn.
func (g graph) Wires() string {
	var all strings.Builder
	for _, a := range g.Arrows {
		all.WriteString(a.Path)
	}
	return all.String()
}

func twoLines(title string) []string {
	title = report.Clip(title, 3*titleCells)
	first, _, wrapped := strings.Cut(ansi.Wrap(title, titleCells, ""), "\n")
	if !wrapped {
		return []string{title}
	}
	return []string{first, report.Clip(strings.TrimPrefix(title, first), titleCells)}
}
