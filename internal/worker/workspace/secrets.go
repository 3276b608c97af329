package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/git"
)

// removed takes a secret's place in a commit. It is sent back just as a secret is,
// so work that still has it does not land, even if the result that named it was lost.
const removed = "FELLOE_REMOVED_SECRET"

// withholdSecrets takes the secrets that a task adds out of a draft, keeps all that is around them, and says where they were.
func (w *Worktree) withholdSecrets(ctx context.Context, draft *git.Draft, work Work) (left []*pb.LeftOut, err error) {
	var suspects []git.DraftFile
	held, names := map[git.DraftFile][]string{}, map[string]bool{}
	var all []string
	err = draft.ReadChanged(ctx, work.Base, func(file git.DraftFile, content io.Reader) error {
		found, err := work.Secrets.Find(io.MultiReader(strings.NewReader(file.Path()+"\n"), content), removed)
		if names[file.Path()] = true; len(found) > 0 {
			suspects, held[file], all = append(suspects, file), found, append(all, found...)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	added, err := w.added(ctx, work, all)
	if err != nil {
		return nil, err
	}
	for _, file := range suspects {
		secrets := slices.DeleteFunc(held[file], func(secret string) bool { return !added[secret] })
		if len(secrets) == 0 {
			continue
		}
		name := without(file.Path(), secrets)
		for name != file.Path() && names[name] {
			name += "_"
		}
		if names[name] = true; strings.Contains(name, removed) && added[removed] || name != file.Path() {
			left = append(left, secretAt(name, "its name holds a secret", work))
		}
		err := draft.Rewrite(ctx, file, name, func(content string) string {
			left = append(left, secretLines(name, content, secrets, work)...)
			return without(content, secrets)
		})
		if err != nil {
			return nil, err
		}
	}
	return left, nil
}

// added picks the values that are the agent's doing. The others are on the hub already: in the base, or in what a person brought.
func (w *Worktree) added(ctx context.Context, work Work, values []string) (_ map[string]bool, err error) {
	values, added := slices.Compact(slices.Sorted(slices.Values(values))), map[string]bool{}
	for _, known := range slices.Compact([]git.Commit{work.Base, cmp.Or(work.BringsIn, work.Base)}) {
		if values, err = w.clone.repo.Lacks(ctx, known, values); err != nil {
			return nil, err
		}
	}
	if at := slices.Index(values, removed); at >= 0 {
		added[removed], values = true, slices.Delete(values, at, at+1)
	}
	if work.Start != work.Base {
		values, err = w.clone.repo.Lacks(ctx, work.Start, values)
	}
	for _, value := range values {
		added[value] = true
	}
	return added, err
}

// without replaces the longest secrets first, since one may hold another.
func without(text string, secrets []string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, secret, removed)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// secretLines names each line that holds a secret. Of several in a row, such as a private key's, it names the first.
func secretLines(name, content string, secrets []string, work Work) (left []*pb.LeftOut) {
	number, last := 0, -1
	for line := range strings.Lines(content) {
		if number++; !slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(line, secret) }) {
			continue
		}
		if number == last+1 {
			left[len(left)-1].Reason = fmt.Sprintf("it holds a secret, as do the lines up to %d, and %s stands in its place", number, removed)
		} else {
			left = append(left, secretAt(fmt.Sprintf("%s:%d", name, number), "it holds a secret", work))
		}
		last = number
	}
	return left
}

func secretAt(place, reason string, work Work) *pb.LeftOut {
	reason += ", and " + removed + " stands in its place"
	if !work.done {
		// The agent may yet mend it. If it does not, the finished commit is sent back.
		return leftOut(pb.LeftOutKind_LEFT_OUT_KIND_BY_RULE, place, reason)
	}
	lost := leftOut(pb.LeftOutKind_LEFT_OUT_KIND_LOST, place, reason)
	lost.Detail = "No commit may hold a secret, in any form. Replace " + removed + " with code that reads the value from the environment or a local file. " +
		"A test can make its key as it runs, or use an obvious placeholder."
	return lost
}

func isSecret(l *pb.LeftOut) bool { return strings.Contains(l.GetReason(), removed) }
