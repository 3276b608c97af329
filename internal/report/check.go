package report

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// CheckName returns what a check is called: its name, else what it does, and then its folder if it has one.
func CheckName(check *pb.Check) string {
	name := cmp.Or(OneLine(check.GetName()), CheckAction(check))
	if dir := path.Clean(check.GetDir()); dir != "." {
		name += " (in " + dir + ")"
	}
	return name
}

// CheckLine says on one line what a check runs, where, on whose word, and when.
func CheckLine(check *pb.Check) string {
	line := "`" + CheckAction(check) + "`"
	if check.GetName() != "" {
		line = check.GetName() + ": " + line
	}
	if check.GetDir() != "" {
		line += " in " + check.GetDir()
	}
	facts := []string{"from " + check.GetSource()}
	if len(check.GetPaths()) > 0 {
		facts = append(facts, "only for changes to "+strings.Join(check.GetPaths(), ", "))
	}
	if check.GetOptional() {
		facts = append(facts, "kept only if it passes on the base")
	}
	return OneLine(line + " [" + strings.Join(facts, "; ") + "]")
}

// CheckAction returns a check's command, or its method and its URL without the parts that may be secret.
func CheckAction(check *pb.Check) string {
	call := check.GetHttp()
	if call == nil {
		return check.GetCommand()
	}
	target, err := url.Parse(call.GetUrl())
	if err != nil || target.Host == "" {
		return Method(call) + " (invalid URL)"
	}
	return Method(call) + " " + (&url.URL{Scheme: target.Scheme, Host: target.Host, Path: target.Path, RawPath: target.RawPath}).String()
}

// Method returns an HTTP check's method.
func Method(call *pb.HttpCall) string { return strings.ToUpper(cmp.Or(call.GetMethod(), "GET")) }

// Gate describes the checks and the setup command that judge a commit.
func Gate(checks []*pb.Check, setup string) string {
	var names []string
	for _, check := range checks {
		names = append(names, "`"+CheckName(check)+"`")
	}
	text := "checks: " + strings.Join(names, ", ")
	if len(checks) == 0 {
		text = "no checks"
	}
	if setup != "" {
		text += "; setup: `" + setup + "`"
	}
	return text
}
