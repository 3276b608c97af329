package git

import (
	"context"
	"errors"
	"math"
)

// maxGrowth is room, in a listing of a tree, for some 100,000 more files.
const maxGrowth = 16 << 20

// ErrOvergrown means that a commit has far more files than its base.
var ErrOvergrown = errors.New("the work adds more than about 100,000 files: have git ignore what is generated or installed")

// CheckGrowth returns ErrOvergrown for a commit that is too large to compare with its base.
// A few trees can name billions of files, and a diff holds them all in memory before it prints any.
func (r *Repo) CheckGrowth(ctx context.Context, base, head Commit) error {
	if err := validate(base, head); err != nil {
		return err
	}
	list := func(commit Commit, room *allowance) error {
		return r.git.stream(ctx, nil, room, "ls-tree", "-r", "-t", "-z", string(commit))
	}
	// Most repositories fit whole, so their base need not be read.
	if err := list(head, &allowance{limit: maxGrowth}); !errors.Is(err, ErrOvergrown) {
		return err
	}
	before := allowance{limit: math.MaxInt}
	if err := list(base, &before); err != nil {
		return err
	}
	return list(head, &allowance{limit: before.used + maxGrowth})
}

// allowance counts what is written to it, up to a limit.
type allowance struct{ used, limit int }

func (a *allowance) Write(p []byte) (int, error) {
	if a.used += len(p); a.used > a.limit {
		return 0, ErrOvergrown
	}
	return len(p), nil
}
