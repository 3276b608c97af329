package git

import (
	"context"
	"fmt"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

const (
	// Descriptions are stored with tasks, and a commit's text can be of any length.
	maxMessageRunes = 16_000
	maxNameRunes    = 200
	// maxDescribed bounds a history that is described.
	maxDescribed = 1000
)

// Description is what a commit says of itself.
type Description struct {
	Commit  Commit
	Parents []Commit
	Author  *pb.Author
	Message string
	tree    treeID
}

// SameTree reports whether two commits have the very same files.
func (d Description) SameTree(other Description) bool { return d.tree == other.tree }

// Describe reads some commits.
func (r *Repo) Describe(ctx context.Context, commits ...Commit) (map[Commit]Description, error) {
	if err := validate(commits...); err != nil {
		return nil, err
	}
	list, err := r.git.describe(ctx, lines("", commits), "--no-walk")
	described := make(map[Commit]Description, len(list))
	for _, d := range list {
		described[d.Commit] = d
	}
	return described, err
}

// DescribeSince reads, parents first, the commits in head's history that are in the history of none of the others.
func (r *Repo) DescribeSince(ctx context.Context, head Commit, others ...Commit) ([]Description, error) {
	if err := validate(append([]Commit{head}, others...)...); err != nil {
		return nil, err
	}
	return r.git.describe(ctx, string(head)+"\n"+lines("^", others), "--topo-order", "--reverse", fmt.Sprint("--max-count=", maxDescribed))
}

func (g runner) describe(ctx context.Context, revisions string, options ...string) ([]Description, error) {
	const fields = 6
	out, err := g.feed(ctx, revisions, append([]string{"log", "--stdin", "-z", "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%B"}, options...)...)
	if err != nil {
		return nil, err
	}
	clip := func(text string, most int) string { return fmt.Sprintf("%.*s", most, printable(text)) }
	var list []Description
	for f := range slices.Chunk(strings.Split(out, "\x00"), fields) {
		if len(f) == fields {
			list = append(list, Description{
				Commit: Commit(f[0]), tree: treeID(f[1]), Parents: parseIDs(f[2]),
				Author:  &pb.Author{Name: clip(f[3], maxNameRunes), Email: clip(f[4], maxNameRunes)},
				Message: clip(strings.TrimSpace(f[5]), maxMessageRunes),
			})
		}
	}
	return list, nil
}
