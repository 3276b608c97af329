package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/expect"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^```sh\n(.*?)^```")
	machine    = regexp.MustCompile(`^# On [^,\n]+`)
	daemon     = regexp.MustCompile(`(?m)^(hub serve|worker run)\b.*\n\z`)
	// elsewhere matches what would reach, or listen, beyond this machine.
	elsewhere = regexp.MustCompile(`://|\w@|example\.com|[ =]:\d`)
)

// follow runs every block of a page that is marked "sh", in order, in a repository with the plan
// openspec/changes/add-auth and a scripted agent. It returns what they printed.
//
//   - Each block is a shell of its own. Those that open with the same "# On ..." comment share a home.
//   - A block that ends in "hub serve" or "worker run" is left running.
//   - The hub's address becomes one on loopback.
//   - make only says what it would do in this checkout: .ci/run does it, and "make test" would never end.
func (w *world) follow(page string) (printed string) {
	w.t.Helper()
	checkout, err := filepath.Abs(root)
	expect.OK(w.t, err)
	w.Commit("Plan", files{"openspec/changes/add-auth/tasks.md": tasksFile("Passwords", "Sessions")})
	w.setenv("CHECKOUT="+checkout, "MAKE="+systemTool(w.t, "make"), "XDG_CONFIG_HOME=", "XDG_STATE_HOME=")
	const preamble = `make() { "$MAKE" --dry-run -C "$CHECKOUT" "$@"; }` + "\n"
	const agents = "env: [E2E]\nagents: [{name: scripted, driver: command, command: '" + agentCmd + "'}]\n"
	address := unusedAddress(w.t)
	onLoopback := strings.NewReplacer("hub.example.com:7443", address, " :7443", " "+address)

	for _, block := range shellBlock.FindAllStringSubmatch(w.read(filepath.Join(checkout, page)), -1) {
		commands := onLoopback.Replace(block[1])
		if elsewhere.MatchString(commands) {
			w.t.Fatalf("%s: a test cannot run this, so mark it as something other than sh:\n%s", page, commands)
		}
		home := w.folder(filepath.Join("homes", machine.FindString(commands)))
		w.in(home).Write(files{".config/felloe/worker.yaml": agents, "Library/Application Support/felloe/worker.yaml": agents})
		shell := w.with("HOME="+home).start("sh", "-ec", preamble+daemon.ReplaceAllString(commands, "exec $0"))
		if daemon.MatchString(commands) {
			shell.await(shell.stderr, `listening on|\bconnected`)
		} else {
			shell.ok()
		}
		printed += shell.stdout.String()
	}
	return printed
}

func TestTheCommandsInTheReadmeWork(t *testing.T) {
	w := newWorld(t)
	w.follow("README.md")
	w.wantWork("felloe/add-auth", "task-1.txt", "task-2.txt")
}

func TestTheCommandsForATeamWork(t *testing.T) {
	slow(t)
	w := newWorld(t)
	wantText(t, w.follow("docs/team.md"), "name: dana", "worker:build-box", "dana is revoked")
	w.wantWork("felloe/add-auth", "task-1.txt", "task-2.txt")
	wantText(t, w.read("audit.jsonl"), `"operation":"run-start"`, `"reason":"moved to another team"`)
	token, err := os.Stat(filepath.Join(w.Dir, "dana.token"))
	expect.OK(t, err)
	wantEqual(t, "a token's mode", token.Mode(), 0o600)
}
