package formats

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/lazy"
)

// shell turns commands that were written for one terminal into checks, each of which runs in a shell of its own.
type shell struct {
	source
	now shellState
	// settled is the state without what lines such as "cd web && npm test" did on their way.
	settled shellState
}

// shellState is what earlier commands leave to a later one.
type shellState struct {
	dir string
	// prelude holds those, such as exports, that must run again before it.
	prelude []string
}

func (s source) newShell() *shell {
	start := shellState{dir: cmp.Or(s.Package, ".")}
	return &shell{s, start, start}
}

// leaveLine undoes what the last command did on its way.
func (sh *shell) leaveLine() { sh.now = sh.settled }

// read returns the checks of a script that starts on line first of the file.
func (sh *shell) read(script []string, first int) []*pb.Check {
	var checks []*pb.Check
	for _, statement := range sh.parse(script, first) {
		at := first + int(statement.Pos().Line()) - 1
		switch text := printed(statement); {
		case statement.Background || endless.MatchString(text):
			sh.warn(at, "%q does not end by itself, so it is not run as a check", text)
		case strictMode.MatchString(text):
			// Each command is judged by itself anyway.
		default:
			if check := sh.follow(chain(statement)); check != nil {
				check.Source = sh.at(at).String()
				checks = append(checks, check)
			}
		}
	}
	return checks
}

// parse leaves out each line that is no shell, such as one with a <placeholder>.
func (sh *shell) parse(script []string, first int) []*syntax.Stmt {
	for {
		file, err := syntax.NewParser().Parse(strings.NewReader(strings.Join(script, "\n")), "")
		if err == nil {
			return file.Stmts
		}
		bad, _ := errors.AsType[syntax.ParseError](err)
		if foreign, ok := errors.AsType[syntax.LangError](err); ok {
			bad.Pos, bad.Text = foreign.Pos, foreign.Feature
		}
		i := min(max(int(bad.Pos.Line()), 1), len(script)) - 1
		sh.warn(first+i, "this is not a shell command, so it is not run as a check: %s", bad.Text)
		if script[i] == "" {
			return nil
		}
		script[i] = ""
	}
}

var (
	endless    = lazy.Compile(`\b(?:npm|pnpm|yarn|bun|make|just)(?: run)? (?:dev|start|serve|watch)(?:\s|$)|\s(?:runserver|--watch|--reload)(?:\s|$)`)
	strictMode = lazy.Compile(`^set(?: [-+][euxvEo]+| pipefail| errexit| nounset)+$`)
	literalCd  = lazy.Compile(`^cd (?:'([^']+)'|"([^"$\\]+)"|([\pL\d_.][\pL\d_./@+-]*))(?: \|\| exit(?: \d+)?)?$`)
)

// follow steps through "a && b && c". Its check runs from the first command that does more than change the shell, to the last.
func (sh *shell) follow(links []*syntax.Stmt) (check *pb.Check) {
	var words []string
	for i, link := range links {
		// After "cd api && …", a line "cd web && …" means another folder beside api. Only "cd ../web" goes on from there.
		if text := printed(link); i == 0 && strings.HasPrefix(text, "cd ") && !strings.Contains(text, "..") && text != "cd -" {
			sh.leaveLine()
		}
		text := sh.Checkout.Relative(printed(link), upFrom(sh.now.dir))
		if rest, isSource := strings.CutPrefix(text, "source "); isSource {
			text = ". " + rest
		}
		changes := changesShell(link)
		if check == nil && !changes {
			check, words = &pb.Check{Optional: true}, slices.Clone(sh.now.prelude)
			if sh.now.dir != "." {
				check.Dir = sh.now.dir
			}
		}
		if words = append(words, text); changes {
			sh.change(text)
		} else {
			check.Action = &pb.Check_Command{Command: strings.Join(words, " && ")}
		}
	}
	if check == nil {
		sh.settled = sh.now
	}
	return check
}

// change makes a plain cd the check's folder, so that the check is known for the same as a detected one.
func (sh *shell) change(command string) {
	if cd := literalCd.FindStringSubmatch(command); cd != nil && len(sh.now.prelude) == 0 {
		target := cd[1] + cd[2] + cd[3]
		dir := path.Join(sh.now.dir, target)
		if sh.now.dir == sh.Package && strings.HasPrefix(path.Clean(target)+"/", sh.Package+"/") {
			// A package's plan may be written from the root.
			dir = path.Clean(target)
		}
		if fs.ValidPath(dir) && !path.IsAbs(target) {
			sh.now.dir = dir
			return
		}
	}
	sh.now.prelude = append(slices.Clip(sh.now.prelude), command)
}

// upFrom returns the way from a folder to the root.
func upFrom(dir string) string {
	if dir == "." {
		return dir
	}
	return path.Clean(strings.Repeat("../", strings.Count(dir, "/")+1))
}

func chain(statement *syntax.Stmt) []*syntax.Stmt {
	if both, ok := statement.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
		return append(chain(both.X), chain(both.Y)...)
	}
	return []*syntax.Stmt{statement}
}

func changesShell(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.DeclClause, *syntax.FuncDecl:
		return true
	case *syntax.BinaryCmd:
		return command.Op == syntax.OrStmt && changesShell(command.X)
	case *syntax.CallExpr:
		return len(command.Args) == 0 || slices.Contains([]string{"cd", "pushd", "popd", "source", ".", "set", "unset", "umask", "eval"}, command.Args[0].Lit())
	}
	return false
}

func printed(statement *syntax.Stmt) string {
	var text strings.Builder
	_ = syntax.NewPrinter(syntax.SingleLine(true)).Print(&text, statement) // A builder takes every write.
	return strings.TrimSpace(text.String())
}
