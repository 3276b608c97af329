package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEnvironHoldsOnlyWhatIsListed(t *testing.T) {
	for _, name := range []string{
		"FELLOE_TOKEN", "FELLOE_JOB", "GIT_DIR", "GIT_AUTHOR_NAME", "LC_TIME", "GOFLAGS", "GOOGLE_API_KEY", "SSH_AUTH_SOCK", "APP", "APP_URL", "MODEL_KEY",
	} {
		t.Setenv(name, "probe")
	}
	for _, c := range []struct {
		allow, pass, extra []string
		want               string
	}{
		{want: "GIT_AUTHOR_NAME GOFLAGS LC_TIME"},
		{allow: []string{"APP"}, pass: []string{"MODEL_*"}, want: "APP GIT_AUTHOR_NAME GOFLAGS LC_TIME MODEL_KEY"},
		{
			allow: []string{"*", "FELLOE_TOKEN"}, pass: []string{"FELLOE_*", "GIT_DIR"}, extra: []string{"FELLOE_TOKEN=probe", "FELLOE_TASK=probe"},
			want: "APP APP_URL FELLOE_TASK GIT_AUTHOR_NAME GOFLAGS GOOGLE_API_KEY LC_TIME MODEL_KEY SSH_AUTH_SOCK",
		},
	} {
		var got []string
		for _, variable := range (Sandbox{Allow: c.allow}).Environ(c.pass, c.extra...) {
			if name, ours := strings.CutSuffix(variable, "=probe"); ours {
				got = append(got, name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			t.Errorf("allow %q, pass %q: got %q, want %s", c.allow, c.pass, got, c.want)
		}
	}
}

func TestTheMarkOfAnOuterTreeIsPassedOn(t *testing.T) {
	mark := newMark("outer")
	t.Setenv(mark, "1")
	if !slices.Contains(Sandbox{}.Environ(nil), mark+"=1") {
		t.Error("the mark is withheld")
	}
}

func TestWrapKeepsPathsAndArgumentsAsText(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `a "b" $(touch ran) 'c'`)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	s := Sandbox{Wrapper: `printf '%s\n' "$worktree" "$job" "$clone"`, Clone: dir + ".git"}
	var out strings.Builder
	code, err := s.Run(t.Context(), "-job", Command{Argv: []string{"two words", "", "$HOME *"}, Dir: dir, Env: s.Environ(nil), Stdout: &out})
	if want := dir + "\n-job\n" + dir + ".git\ntwo words\n\n$HOME *\n"; code != 0 || err != nil || out.String() != want {
		t.Errorf("status %d, %v, printed\n%s\nwant\n%s", code, err, &out, want)
	}
}
