package git

import (
	"context"
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

func printableAll(paths []string) []string {
	for i, p := range paths {
		paths[i] = printable(p)
	}
	return paths
}

// mergeTrees writes the merged tree, conflict markers and all. Where markers are impossible it keeps ours.
func (g runner) mergeTrees(ctx context.Context, ours, theirs Commit) (tree treeID, conflicts []string, err error) {
	out, err := g.run(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", string(ours), string(theirs))
	fields := records(out)
	// Status 1 means a conflict only when it comes with a tree.
	if len(fields) == 0 || err != nil && !answeredNo(err) {
		return "", nil, fmt.Errorf("merge %s onto %s: %w", theirs.Short(), ours.Short(), err)
	}
	tree, conflicts = treeID(fields[0]), fields[1:]
	if err != nil && len(conflicts) == 0 {
		conflicts = []string{"."}
	}
	return tree, conflicts, nil
}

func (g runner) commitTree(ctx context.Context, tree treeID, message string, author *pb.Author, parents ...Commit) (Commit, error) {
	return g.as(author).writeCommit(ctx, "--no-gpg-sign", tree, message, parents)
}

func (g runner) writeCommit(ctx context.Context, signing string, tree treeID, message string, parents []Commit) (Commit, error) {
	args := []string{"commit-tree", signing, string(tree)}
	for _, parent := range parents {
		args = append(args, "-p", string(parent))
	}
	message = strings.TrimRight(strings.ReplaceAll(message, "\x00", ""), "\n") + "\n"
	return parseID(g.feed(ctx, message, args...))
}
