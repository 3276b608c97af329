package hub_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/git"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// tree is the files of a commit. An empty one is absent.
type tree map[string]string

// green is the project's test suite. It fails on the file "broken", and on "left" together with "right".
func (t tree) green() bool { return t["broken"] == "" && (t["left"] == "" || t["right"] == "") }

func (t tree) names() string { return strings.Join(slices.Sorted(maps.Keys(t)), " ") }

// with keeps the lines of both trees, as a good agent settles a conflict.
func (t tree) with(other tree) tree {
	both := maps.Clone(t)
	for name, text := range other {
		for line := range strings.Lines(text) {
			if !slices.Contains(slices.Collect(strings.Lines(t[name])), line) {
				both[name] += line
			}
		}
	}
	return both
}

// commit writes straight into the hub's repository, in place of a worker's clone and upload.
func (w *world) commit(files tree, parents ...string) string {
	return w.commitBy("Tess", "", files, parents...)
}

func (w *world) commitBy(author, message string, files tree, parents ...string) string {
	maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/test\nmark :1\ncommitter %s <%[1]s@example.com> %d +0000\ndata %d\n%s\n", author, 1+len(w.trees), len(message), message)
	for i, parent := range slices.Compact(parents) {
		fmt.Fprintln(&script, []string{"from", "merge"}[i], parent)
	}
	script.WriteString("deleteall\n")
	for name, text := range files {
		fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", name, len(text), text)
	}
	cmd := exec.Command("git", "-c", "core.fsync=none", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force")
	cmd.Dir, cmd.Env, cmd.Stdin = w.repo.CommonDir(), gittest.Env(), strings.NewReader(script.String()+"\nget-mark :1\n")
	id := strings.TrimSpace(string(expect.Must(cmd.Output())))
	w.trees[id] = files
	return id
}

func (w *world) tree(commit string) tree {
	if w.trees[commit] == nil {
		files := expect.Must(w.repo.Files(w.ctx, git.Commit(commit), "."))
		w.trees[commit] = tree{}
		for _, name := range expect.Must(fs.Glob(files, "*")) {
			w.trees[commit][name] = string(expect.Must(fs.ReadFile(files, name)))
		}
	}
	return w.trees[commit]
}

func (w *world) contains(commit, ancestor string) bool {
	return commit == ancestor || expect.Must(w.repo.IsAncestor(w.ctx, git.Commit(ancestor), git.Commit(commit)))
}

// history lists the messages of the commits that the result branch has gained, oldest first.
func (w *world) history() string {
	var messages []string
	for _, commit := range expect.Must(w.repo.DescribeSince(w.ctx, git.Commit(w.run().GetTip()), git.Commit(w.base))) {
		messages = append(messages, commit.Message)
	}
	return strings.Join(messages, "; ")
}
