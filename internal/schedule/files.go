package schedule

import (
	"path"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// addSharedFiles orders tasks that declare the same file, or a folder and something in it.
func (g *Graph) addSharedFiles(tasks []*pb.PlanTask) {
	lastWriter := map[string]int{}
	// For each folder, the tasks that wrote inside it since a task declared it whole.
	writersInside := map[string][]int{}
	for _, i := range g.order {
		for _, declared := range tasks[i].GetFiles() {
			file := fixedPart(declared)
			earlier := writersInside[file]
			delete(writersInside, file)
			for place := file; ; place = path.Dir(place) {
				if writer, written := lastWriter[place]; written {
					earlier = append(earlier, writer)
				}
				if place != file {
					writersInside[place] = append(writersInside[place], i)
				}
				if place == path.Dir(place) {
					break
				}
			}
			lastWriter[file] = i
			for _, on := range earlier {
				if on != i {
					g.Nodes[i].Edges = append(g.Nodes[i].Edges, Edge{On: on, Reason: "both write " + declared})
				}
			}
		}
	}
}

// fixedPart returns a path, or for a glob the folder that holds all its matches.
func fixedPart(declared string) string {
	if wild := strings.IndexAny(declared, "*?{"); wild >= 0 {
		return path.Dir(declared[:wild+1])
	}
	return path.Clean(declared)
}
