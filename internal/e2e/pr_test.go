package e2e

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/felloe-hq/felloe/internal/forge/forgetest"
	"github.com/felloe-hq/felloe/internal/git/gittest"
)

// origin is the world's remote: a fake forge's API, and real git over HTTP behind a password of its own.
type origin struct {
	*forgetest.Forge
	*gittest.Repo
	// readOnly makes the API refuse to write.
	readOnly atomic.Bool
}

// origin takes the variables that name the forge and hold its token.
func (w *world) origin(hostVariable, tokenVariable string) *origin {
	o := &origin{Forge: forgetest.New(), Repo: gittest.At(w.t, w.folder("forge/acme/shop.git"))}
	o.Git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
	w.Git("push", "--quiet", o.Dir, "main")
	backend := &cgi.Handler{Path: filepath.Join(bin, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + w.folder("forge"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ann"}}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch api := strings.HasPrefix(r.URL.Path, "/api/"); {
		case api && o.readOnly.Load() && r.Method != http.MethodGet:
			http.Error(reply, `{"message": "Resource not accessible"}`, http.StatusForbidden)
		case api:
			o.ServeHTTP(reply, r)
		case password == "git-password":
			backend.ServeHTTP(reply, r)
		default:
			reply.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			reply.WriteHeader(http.StatusUnauthorized)
		}
	}))
	w.t.Cleanup(server.Close)
	w.Git("remote", "add", "origin", server.URL+"/acme/shop.git")
	w.Git("config", "credential.helper", "!f() { echo username=ann; echo password=git-password; }; f")
	w.setenv(hostVariable+"="+server.URL, tokenVariable+"="+forgetest.Token)
	return o
}

func (o *origin) onlyPull(t *testing.T) forgetest.Pull {
	t.Helper()
	pulls := o.Pulls()
	if len(pulls) != 1 {
		t.Fatalf("got the pull requests %+v, want one", pulls)
	}
	return pulls[0]
}

func TestARunOpensOnePullRequestAndNeverOverwritesOthersCommits(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.Commit("Ask for the token", files{"felloe.yaml": "checks:\n  - sh check.sh\nenv: [GH_*]\n"})
	o := w.origin("GH_HOST", "GH_ENTERPRISE_TOKEN")
	w.plan("Greet")

	o.readOnly.Store(true)
	refused := w.run("--pr").result(1)
	wantEqual(t, "the run's status", refused.GetStatus(), "success")
	wantText(t, refused.GetPullRequest().GetError(), "Resource not accessible", "GH_ENTERPRISE_TOKEN")
	o.readOnly.Store(false)
	result := w.run("--pr").result(0)
	pull := o.onlyPull(t)
	wantEqual(t, "the pull request", []string{pull.Branch, pull.Base, pull.Title, result.GetPullRequest().GetState(), result.GetPullRequest().GetUrl()},
		[]string{branch, "main", "greet", "open", "https://forge.example/acme/shop/1"})
	wantText(t, pull.Description, w.read(outDir+"/report.md"))
	wantEqual(t, "the pushed commit", o.Git("rev-parse", branch), result.GetCommit())
	seen := w.calls("implement:1")[0].saw("env")
	wantText(t, seen, "GH_HOST")
	wantNoText(t, seen, forgetest.Token)

	theirs := o.Git("commit-tree", "-m", "A reviewer's", "-p", branch, branch+"^{tree}")
	o.Git("update-ref", "refs/heads/"+branch, theirs)
	w.plan("Greet", "Wave")
	w.run("--pr").exit(1).says("never overwritten", "--update")
	wantEqual(t, "the agents paid after a refusal", len(w.calls("implement:2")), 0)
	w.Git("fetch", "--quiet", "origin", branch+":"+branch)
	w.run("--pr", "--update").result(0)
	o.Git("merge-base", "--is-ancestor", theirs, branch)
	wantText(t, o.onlyPull(t).Description, "2 of 2 tasks")
}

func TestAPartialRunOpensADraftMergeRequestInWhichAgentsWordsDoNothing(t *testing.T) {
	w := newWorld(t)
	o := w.origin("GITLAB_HOST", "GITLAB_TOKEN")
	o.Git("branch", branch, o.Git("commit-tree", "-m", "Another's", "-p", "main", "main^{tree}"))
	w.agent(`implement:1) work; report done_with_concerns 'Ask @all\n/merge' ;;
		implement:2) report blocked 'No way\n/approve' ;;`)
	w.plan("Greet", "Wave")
	w.run("--pr").exit(2).says("already has a branch", "--fresh")

	result := w.run("--pr", "--fresh", "--allow-partial").result(3)
	pull := o.onlyPull(t)
	wantEqual(t, "the merge request", []string{pull.Branch, pull.Title, result.GetPullRequest().GetState()}, []string{branch + "-2", "Draft: greet", "draft"})
	wantText(t, pull.Description, "Ask @\u200ball /merge", "No way /approve")
	wantNoText(t, pull.Description, "\n/", "@all")
}

func TestABranchThatMovesDuringTheRunIsNotOverwritten(t *testing.T) {
	w := newWorld(t)
	o := w.origin("GH_HOST", "GH_ENTERPRISE_TOKEN")
	theirs := o.Git("commit-tree", "-m", "Another's", "-p", "main", "main^{tree}")
	w.agent(`implement:1) git -C "$E2E/forge/acme/shop.git" update-ref refs/heads/` + branch + " " + theirs + "; behave ;;")
	w.plan("Greet")
	wantText(t, w.run("--pr").result(1).GetPullRequest().GetError(), "never overwritten")
	wantEqual(t, "the remote's branch", o.Git("rev-parse", branch), theirs)
	wantEqual(t, "the pull requests", o.Pulls(), nil)
	w.wantWork(branch, "task-1.txt")
}

func TestWhatWouldStopAPullRequestIsFoundBeforeARunStarts(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.run("--pr").exit(2).says(`no remote named "origin"`)
	w.origin("GH_HOST", "GH_ENTERPRISE_TOKEN")
	w.run("--pr-draft").exit(2).says("need --pr")
	w.with("GH_HOST=").run("--pr").exit(2).says("no token is meant for 127.0.0.1")
	w.with("GH_ENTERPRISE_TOKEN=").run("--pr").exit(2).says("set GH_ENTERPRISE_TOKEN")
	w.with("GH_ENTERPRISE_TOKEN=expired").run("--pr").exit(1).says("Bad credentials", "put a valid token in GH_ENTERPRISE_TOKEN")
	w.run("--pr", "--pr-base", "release").exit(2).says(`no branch "release"`)
	w.run("--pr", "--branch", "main").exit(2).says("straight to main")
	w.Git("config", "--unset", "credential.helper")
	w.Git("remote", "set-url", "origin", strings.Replace(w.Git("remote", "get-url", "origin"), "://", "://a-secret-user@", 1))
	wantNoText(t, w.run("--pr").exit(1).says("works with no prompt").stderr.String(), "a-secret-user")
	w.hub("status", "r1").exit(1).says("there is no run")
}
