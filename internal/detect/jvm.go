package detect

import (
	"io/fs"
	"regexp"
	"strings"

	"github.com/felloe-hq/felloe/internal/lazy"
)

var (
	mavenSuite  = lazy.Compile(`\bmvnw?\b.* (test|verify)\b`)
	gradleSuite = lazy.Compile(`\bgradlew?\b.* (test|check|build)(\s|$)`)
	spotless    = lazy.Compile(`\bspotless:check\b`)
	checkstyle  = lazy.Compile(`\bcheckstyle:check\b`)
	gradleLints = lazy.Compile(`(?i)spotless|ktlint|detekt|checkstyle`)
)

// jvm takes Maven where a project can be built with both, since they run the same tests.
func jvm(s site) *toolchain {
	if s.has("pom.xml") {
		return maven(s)
	}
	return gradle(s)
}

func maven(s site) *toolchain {
	mvn, pom := s.wrapperOr("mvnw", "mvn")+" -B ", s.read("pom.xml")
	t := &toolchain{stack: "jvm", tests: []command{s.guess(mvn+"test", "pom.xml")}, suite: mavenSuite}
	t.includes = func(f *folder) bool {
		module := lazy.Compile(`<(module|subproject)>\s*(\./)?` + regexp.QuoteMeta(f.pathFrom(s.folder)) + `(/|/pom\.xml)?\s*<`)
		return module.MatchString(pom) || isGradleSubproject(f) && s.has("settings.gradle*")
	}
	t.addTool(s, mvn+"spotless:check", spotless, s.mentioning("spotless-maven-plugin", "pom.xml"))
	t.addTool(s, mvn+"checkstyle:check", checkstyle, s.mentioning("maven-checkstyle-plugin", "pom.xml"))
	return t
}

func gradle(s site) *toolchain {
	file := s.first("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
	if file == "" {
		return nil
	}
	// A daemon would serve every slot, and end with the check that started it.
	gradle := s.wrapperOr("gradlew", "gradle") + " --no-daemon "
	t := &toolchain{stack: "jvm", tests: []command{s.guess(gradle+"test", file)}, suite: gradleSuite}
	t.includes = func(f *folder) bool { return isGradleSubproject(f) || f.named("buildsrc build-logic") }
	if gradleLints.MatchString(s.read(file)) {
		t.addTool(s, gradle+"check -x test", gradleLints, file)
	}
	return t
}

// isGradleSubproject goes by the lack of a settings file, since the one above may work out its includes in code.
func isGradleSubproject(f *folder) bool { return !f.has("settings.gradle*", "pom.xml") }

// wrapperOr returns how to start a project's wrapper script, or program when it has none.
func (f *folder) wrapperOr(wrapper, program string) string {
	info, err := fs.Stat(f.root, f.join(wrapper))
	shebang, _, _ := strings.Cut(f.read(wrapper), "\n")
	switch {
	case err != nil:
		return program
	case info.Mode()&0o100 != 0:
		return "./" + wrapper
	case strings.Contains(shebang, "bash"):
		return "bash ./" + wrapper
	default:
		return "sh ./" + wrapper
	}
}
