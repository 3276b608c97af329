package git

import (
	"context"
	"fmt"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Merged is the outcome of a merge.
type Merged struct {
	Commit Commit
	// Conflicts is not empty exactly when there is no Commit.
	// It is "." alone when git blames no single file.
	Conflicts []string
	// These say whether Commit has the very files of either side.
	SameTreeAsHead, SameTreeAsOnto bool
}

// Merge merges head onto another commit without a checkout, and moves no ref.
// When one of the two contains the other, that one is the result.
func (r *Repo) Merge(ctx context.Context, onto, head Commit, message string, author *pb.Author) (Merged, error) {
	kin, err := r.git.relate(ctx, onto, head)
	if err != nil {
		return Merged{}, err
	}
	ontoTree, headTree := kin.trees[0], kin.trees[1]
	var merged Merged
	var tree treeID
	switch {
	case kin.isBase(onto):
		merged.Commit, tree = head, headTree
	case kin.isBase(head):
		merged.Commit, tree = onto, ontoTree
	default:
		var conflicts []string
		if tree, conflicts, err = r.git.mergeTrees(ctx, onto, head); err != nil {
			return Merged{}, err
		}
		if len(conflicts) > 0 {
			return Merged{Conflicts: printableAll(conflicts)}, nil
		}
		if merged.Commit, err = r.commit(ctx, tree, message, author, onto, head); err != nil {
			return Merged{}, err
		}
	}
	merged.SameTreeAsHead, merged.SameTreeAsOnto = tree == headTree, tree == ontoTree
	return merged, nil
}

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
