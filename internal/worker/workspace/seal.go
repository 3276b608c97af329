package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/git"
)

const (
	messageFile = ".git/COMMIT_EDITMSG"
	maxMessage  = 64 << 10
)

// ErrPreCommit means that the pre-commit hook refused the files, which an agent can mend.
var ErrPreCommit = errors.New("the repository's pre-commit hook refused the work")

// Begin readies the worktree for an agent that writes, whose own commits then have the user's identity.
// After the signer or the commit-msg hook has refused a commit, it tries them first, so that no agent is paid in vain.
func (w *Worktree) Begin(ctx context.Context, work Work) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	policy, err := w.clone.repo.Policy(ctx, work.ConfigFrom)
	if err != nil {
		return err
	}
	work.Author = cmp.Or(policy.Author, work.Author)
	if err := w.identify(work); err != nil || !w.clone.refused.Load() {
		return err
	}
	_, err = w.endorse(ctx, work, policy, work.Start, []git.Commit{work.Start})
	return err
}

func (w *Worktree) identify(work Work) error {
	if work.Author == nil {
		return nil
	}
	return w.checkout.Identify(work.Author)
}

// seal makes the commit that replaces a checkpoint, as git commit would: through the hooks, and signed.
func (w *Worktree) seal(ctx context.Context, work Work, policy git.Policy, checkpoint git.Commit) (git.Commit, error) {
	parents, err := w.clone.repo.Foundations(ctx, work.Start, work.Base)
	if err != nil || slices.Contains(parents, checkpoint) {
		return checkpoint, err
	}
	files := checkpoint
	if len(policy.Hooks) > 0 {
		// The hooks see the task's whole change as staged, in a .git that the agent never had.
		if _, err := w.checkout.Switch(ctx, checkpoint); err != nil {
			return "", err
		}
		if err := errors.Join(w.checkout.Stage(work.Base), w.identify(work)); err != nil {
			return "", err
		}
	}
	if hook := policy.Hooks[git.PreCommit]; hook != "" {
		if files, err = w.preCommit(ctx, work, hook, checkpoint); err != nil {
			return "", err
		}
	}
	return w.endorse(ctx, work, policy, files, parents)
}

// preCommit runs the hook, and returns a commit of what it leaves staged.
func (w *Worktree) preCommit(ctx context.Context, work Work, hook string, checkpoint git.Commit) (git.Commit, error) {
	// A formatter mends files and then fails, and a person would stage them and try again.
	if err := work.RunHook(ctx, fmt.Sprintf("%s || { ! git diff --quiet --ignore-submodules && git add --update && %[1]s; }", shellWord(hook))); err != nil {
		w.clone.repo.ForgetPolicy()
		return "", fmt.Errorf("%w: %w", ErrPreCommit, err)
	}
	private, err := w.private()
	if err != nil {
		return "", err
	}
	draft, err := w.checkout.NewDraft(ctx, true)
	if err != nil {
		return "", err
	}
	defer draft.Close()
	if err := draft.Withhold(ctx, work.Base, private); err != nil {
		return "", err
	}
	return finish(ctx, draft, work, []git.Commit{checkpoint})
}

// endorse takes the steps that no agent can influence: the commit-msg hook and the signature.
func (w *Worktree) endorse(ctx context.Context, work Work, policy git.Policy, files git.Commit, parents []git.Commit) (commit git.Commit, err error) {
	if hook := policy.Hooks[git.CommitMsg]; hook != "" {
		work.Message, err = w.commitMsg(ctx, work, hook)
	}
	if err == nil {
		commit, err = w.clone.repo.Recommit(ctx, policy, files, work.Message, work.Author, parents...)
	}
	if ctx.Err() == nil {
		w.clone.refused.Store(err != nil)
	}
	return commit, err
}

// commitMsg runs the hook, and returns the message as it leaves it.
func (w *Worktree) commitMsg(ctx context.Context, work Work, hook string) (string, error) {
	root, err := os.OpenRoot(w.Dir())
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.WriteFile(messageFile, []byte(work.Message+"\n"), 0o600); err != nil {
		return "", err
	}
	if err := work.RunHook(ctx, shellWord(hook)+" "+messageFile); err != nil {
		w.clone.repo.ForgetPolicy()
		return "", fmt.Errorf("the repository's commit-msg hook refused the message %q; change the hook, or leave it out of Felloe's commits "+
			"with `git config --add felloe.skipHook commit-msg`, and run again: %w", work.Message, err)
	}
	file, err := root.Open(messageFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	message, err := io.ReadAll(io.LimitReader(file, maxMessage))
	return string(message), err
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
