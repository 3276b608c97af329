package workspace_test

import (
	"os"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

func leftOut(collected workspace.Collected) (lines []string) {
	for _, l := range collected.LeftOut {
		lines = append(lines, strings.TrimPrefix(l.GetKind().String(), "LEFT_OUT_KIND_")+" "+l.GetPath())
	}
	return lines
}

func TestWhatIsLeftOutIsNamedAndTheRestIsKept(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Git("config", "filter.vault.clean", "false")
	p.Sh("mkdir -p actions/node_modules; touch actions/node_modules/vendored.js")
	base := p.Commit("more", files{".gitignore": "*.log\nbuild/\nlib/\n*.conf\n", ".gitattributes": "*.key filter=vault\n", "web/package.json": "{}"})
	for name, c := range map[string]struct {
		agent, more string
		left        []string
	}{
		"links out":          {"ln -s /etc out; ln -s ../../x src/up; ln -s ../a src/in", " A src/in", []string{"BY_RULE out", "BY_RULE src/up"}},
		"dependencies":       {"mkdir -p web/node_modules/x; touch web/node_modules/x/i.js; ln -s /tmp node_modules", "", []string{"IGNORED node_modules", "IGNORED web/node_modules/"}},
		"forced in":          {"mkdir -p web/node_modules; touch web/node_modules/i.js; git add -f web", "", []string{"BY_RULE web/node_modules/"}},
		"a virtualenv":       {"mkdir -p py/lib64; touch py/pyvenv.cfg py/lib64/x.py", "", []string{"BY_RULE py/"}},
		"vendored before":    {"touch actions/node_modules/x.js", "", []string{"IGNORED_SOURCE actions/node_modules/x.js"}},
		"test data":          {"mkdir -p testdata/env; touch testdata/env/pyvenv.cfg", " A testdata/env/pyvenv.cfg", nil},
		"ignored source":     {"mkdir lib src/build; touch lib/x.py src/build/y.go", "", []string{"IGNORED_SOURCE lib/x.py", "IGNORED_SOURCE src/build/y.go"}},
		"build output":       {"mkdir build web/build; touch build/x.js web/build/y.js z.log", "", []string{"IGNORED build/x.js", "IGNORED web/build/y.js", "IGNORED z.log"}},
		"named by the task":  {"mkdir build; touch build/release.sh app.conf", "", []string{"IGNORED_SOURCE app.conf", "IGNORED_SOURCE build/release.sh"}},
		"a filter that dies": {"echo plain >a.key; touch z", " A z", []string{"LOST a.key"}},
		"a name git refuses": {"mkdir -p src/.GIT; touch src/.GIT/x", "", []string{"LOST src/.GIT/x"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := p.slotAt(t, base)
			s.setUp(t, "mkdir generated.conf; touch generated.conf/by-setup.py")
			s.agent.Sh("touch new; " + c.agent)
			work := s.work(base, base)
			work.Brief = "Write build/release.sh and app.conf."
			collected := expect.Must(s.Commit(t.Context(), work))
			expect.Equal(t, s.changed(base, collected.Commit), "A new"+c.more)
			expect.Equal(t, leftOut(collected), c.left)
		})
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads everything; the end-to-end tests take that right away")
	}
	p := newProject(t)
	s := p.slotAt(t, p.base)
	s.agent.Sh("mkdir closed; touch new key closed/x; chmod 000 key closed")
	collected := expect.Must(s.Commit(t.Context(), s.work(p.base, p.base)))
	expect.Equal(t, s.changed(p.base, collected.Commit), "A new")
	expect.Equal(t, leftOut(collected), []string{"LOST closed/", "LOST key"})
	expect.OK(t, s.Prepare(t.Context(), p.base))
}

func TestAnIgnoredSourceFileIsNamedUntilItIsDealtWith(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	s := p.slotAt(t, p.base)
	s.setUp(t, "mkdir cache; touch cache/x.py cache/y.py")
	work := s.work(p.base, p.base)
	work.LeftOut = []*pb.LeftOut{{Path: "cache/x.py"}, {Path: "cache/deleted.py"}}
	expect.Equal(t, leftOut(expect.Must(s.Commit(t.Context(), work))), []string{"IGNORED_SOURCE cache/x.py"})
}

func TestFilesThatOnlyLookModifiedAreNotCommitted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Commit("as they were saved", files{"old.txt": "one\r\n", "edited.txt": "one\r\n", "x.salted": "one\n"})
	p.Write(files{".gitattributes": "*.txt text\n*.salted filter=salt\n"})
	p.Sh(`git add .gitattributes; git commit -qm attributes; git config filter.salt.clean 'cat; echo "salt $$"'; git config filter.salt.smudge 'grep -v ^salt'`)
	base := p.Resolve("HEAD")
	s := p.slotAt(t, base)
	s.agent.Sh(`touch -t 203001010000 *.txt x.salted; echo two >>edited.txt; git status --short | grep -q old.txt; git add -A`)
	expect.Equal(t, s.changed(base, s.commit(t, base, base)), "M edited.txt")
}
