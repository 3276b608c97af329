package detect

import (
	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	goSuite     = lazy.Compile(`go +test\b|\b(gotestsum|ginkgo)\b`)
	goVet       = lazy.Compile(`\bgo[ -]+vet\b`)
	gofmt       = lazy.Compile(`\bgofmt\b|\bgo[ -]+fmt\b`)
	golangci    = lazy.Compile(`\bgolangci-lint\b`)
	staticcheck = lazy.Compile(`\bstaticcheck\b`)
)

func golang(s site) *toolchain {
	// In a module with no package yet, go test fails.
	if !s.has("go.mod") || !holdsGoPackage(s.folder) {
		return nil
	}
	t := &toolchain{stack: "go", tests: []command{s.guess("go test ./...", "go.mod")}, suite: goSuite}
	t.addTool(s, "go vet ./...", goVet, "")
	// gofmt -l succeeds whatever it lists.
	t.addTool(s, `unformatted=$(gofmt -l .) && echo "$unformatted" && test -z "$unformatted"`, gofmt, "")
	// Without the flag, it fails while another slot runs it.
	t.addTool(s, "golangci-lint run --allow-parallel-runners", golangci, s.first(".golangci.*"))
	t.addTool(s, "staticcheck ./...", staticcheck, s.first("staticcheck.conf"))
	return t
}

func holdsGoPackage(module *folder) bool {
	for f := range module.tree(func(f *folder) bool { return f.has("go.mod") }) {
		if f.has("*.go") {
			return true
		}
	}
	return false
}
