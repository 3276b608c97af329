package detect

import (
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	dotnetSuite       = lazy.Compile(`\bdotnet +test\b`)
	dotnetFormat      = lazy.Compile(`\bdotnet[ -]+format\b`)
	dotnetTestProject = lazy.Compile(`(?i)Tests?\.\w\wproj\n|Microsoft\.NET\.Test\.Sdk|"(xunit|nunit|mstest|tunit)\b`)
)

func dotnet(s site) *toolchain {
	projects := []string{"*.csproj", "*.fsproj", "*.vbproj"}
	t := &toolchain{stack: "dotnet", suite: dotnetSuite}
	// The file is named, since dotnet refuses to choose among several.
	if solution := s.first("*.sln", "*.slnx"); solution != "" {
		listed := s.read(solution)
		if strings.Contains(listed, ".vcxproj") && !strings.Contains(listed, ".csproj") {
			return nil
		}
		// dotnet test builds only what the tests refer to.
		t.builds = []command{s.guess("dotnet build "+fileArgument(solution), solution)}
		t.tests = []command{s.guess("dotnet test "+fileArgument(solution), solution)}
		t.includes = func(f *folder) bool { return f.has(projects...) && strings.Contains(listed, f.first(projects...)) }
		t.addTool(s, "dotnet format "+fileArgument(solution)+" --verify-no-changes", dotnetFormat, "")
		return t
	}
	for _, project := range s.matching(projects...) {
		if dotnetTestProject.MatchString(project + "\n" + s.read(project)) {
			t.tests = append(t.tests, s.guess("dotnet test "+fileArgument(project), project))
		} else if !s.inTestFolder() {
			t.builds = append(t.builds, s.guess("dotnet build "+fileArgument(project), project))
		}
	}
	if len(t.tests)+len(t.builds) == 0 {
		return nil
	}
	return t
}
