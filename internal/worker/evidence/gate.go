package evidence

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxScript is how much of a script or a manifest is read.
	maxScript = 256 << 10
	// maxFollowed bounds the scripts that are read, and maxFolders the folders in which they are looked for.
	maxFollowed = 32
	maxFolders  = 8

	// runnerSettings are patterns for the files that configure test runners and linters.
	runnerSettings = `felloe.yaml jest.config.* jest.setup.* vitest.config.* vitest.workspace.* playwright.config.* cypress.config.* karma.conf.*
		ava.config.* .mocharc* .nycrc* .c8rc* .taprc jasmine.json bunfig.toml eslint.config.* .eslintrc* .eslintignore biome.json
		pytest.ini .pytest.ini pytest.toml conftest.py tox.ini noxfile.py .coveragerc ruff.toml .ruff.toml .flake8 mypy.ini
		.golangci.* nextest.toml clippy.toml .rspec .rubocop.yml spec_helper.rb test_helper.rb testng.xml junit-platform.properties
		.shellspec .shellcheckrc phpunit.xml*`
	scriptExtensions  = ".sh .bash .zsh .mk .py .js .mjs .cjs .ts .rb .pl"
	settingExtensions = ".json .yaml .yml .toml .ini .cfg .conf .xml"
)

// gate is what decides what the checks run.
type gate struct {
	// named holds the scripts and settings that the commands lead to.
	named map[string]bool
}

// recipesOf returns the files from which a program takes the commands to run.
func recipesOf(program string) []string {
	switch path.Base(program) {
	case "make", "gmake":
		return []string{"GNUmakefile", "makefile", "Makefile"}
	case "npm", "pnpm", "yarn", "bun":
		return []string{"package.json"}
	case "just":
		return []string{"justfile", "Justfile"}
	case "task":
		return []string{"Taskfile.yml", "Taskfile.yaml"}
	case "rake":
		return []string{"Rakefile"}
	}
	return nil
}

// newGate follows the commands through shell scripts, recipes and package.json scripts.
func newGate(commands []string, root fs.FS) gate {
	g, folders := gate{named: map[string]bool{}}, []string{"."}
	texts := []string{strings.Join(commands, "\n")}
	for i := 0; i < len(texts); i++ {
		words := strings.FieldsFunc(texts[i], func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`;&|()<>=@", r) })
		for n, word := range words {
			word = path.Clean(word)
			if n > 0 && among(words[n-1], "cd -C --prefix --dir --cwd") && len(folders) < maxFolders && !slices.Contains(folders, word) {
				folders = append(folders, word)
			}
		}
		for _, word := range words {
			names := recipesOf(word)
			follow := names != nil || among(path.Ext(word), ".sh .bash .zsh .mk") || path.Ext(word) == "" && strings.Contains(word, "/")
			// A recipe also names the sources that it builds, and those are no part of the gate.
			if names == nil && (follow || i == 0 && runnable(word) || runnable(word) && isTooling(word)) {
				names = []string{word}
			}
			for _, file := range inFolders(folders, names) {
				if !g.named[file] && follow && len(texts) < maxFollowed {
					if text := commandsIn(root, file); text != "" {
						texts = append(texts, text)
					}
				}
				g.named[file] = true
			}
		}
	}
	return g
}

func inFolders(folders, names []string) []string {
	var files []string
	for _, folder := range folders {
		for _, name := range names {
			files = append(files, path.Join(folder, name))
		}
	}
	return files
}

func runnable(file string) bool {
	return path.Ext(file) == "" || among(path.Ext(file), scriptExtensions) || among(path.Ext(file), settingExtensions)
}

// isTooling reports whether a path looks like that of a project's tools and not of its product.
func isTooling(file string) bool {
	top, _, _ := strings.Cut(path.Clean(file), "/")
	return among(top, "scripts script tools hack ci .github") || path.Ext(file) != "" && strings.Contains(path.Base(file), "test")
}

// commandsIn returns the start of a script, or the scripts of a package.json.
func commandsIn(root fs.FS, file string) string {
	if info, err := fs.Stat(root, file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	opened, err := root.Open(file)
	if err != nil {
		return ""
	}
	defer opened.Close()
	content, _ := io.ReadAll(io.LimitReader(opened, maxScript)) // What cannot be read names nothing.
	if path.Base(file) != "package.json" {
		return string(content)
	}
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal(content, &manifest)
	var scripts []string
	for _, script := range manifest.Scripts {
		scripts = append(scripts, script)
	}
	slices.Sort(scripts)
	return strings.Join(scripts, "\n")
}

// isAllOf reports whether any edit to a file is one to the gate.
func (g gate) isAllOf(file string) bool {
	return g.partOf(file) == nil && (g.named[file] || slices.ContainsFunc(strings.Fields(runnerSettings), func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Base(file))
		return matched
	}))
}

// part picks out of a file's text what belongs to the gate.
type part func(text string) string

// partOf returns nil unless a file holds the gate among other things, such as dependencies.
func (gate) partOf(file string) part {
	switch path.Base(file) {
	case "package.json":
		return packageScripts
	case "pyproject.toml", "setup.cfg":
		return sections("pytest", "coverage", "tox", "ruff", "mypy", "flake8", "scripts", "tasks")
	case "Cargo.toml":
		return linesWith("[[test]]", "test =", "tests =", "harness", "required-features", "default-members")
	case "pom.xml", "build.gradle", "build.gradle.kts":
		return linesWith("skip", "exclude", "include", "surefire", "failsafe", "ignorefailures", "failureignore", "enabled", "onlyif", "usejunit")
	case "vite.config.js", "vite.config.ts", "vite.config.mjs", "vite.config.mts":
		return linesWith("test", "exclude", "include", "threshold")
	}
	return nil
}

func packageScripts(text string) string {
	var manifest map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &manifest) != nil {
		return text
	}
	var kept strings.Builder
	for key := range strings.FieldsSeq("scripts jest mocha ava tap nyc c8 eslintConfig") {
		if value := manifest[key]; value != nil {
			fmt.Fprint(&kept, key, strings.Fields(string(value)))
		}
	}
	return kept.String()
}

// sections keeps the sections whose headings mention one of some words.
func sections(words ...string) part {
	return func(text string) string {
		inside := false
		return keepLines(text, func(line string) bool {
			if strings.HasPrefix(line, "[") {
				inside = mentions(line, words)
			}
			return inside
		})
	}
}

func linesWith(words ...string) part {
	return func(text string) string {
		return keepLines(text, func(line string) bool { return mentions(strings.ToLower(line), words) })
	}
}

func keepLines(text string, keep func(line string) bool) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if keep(line) {
			kept.WriteString(strings.TrimSpace(line))
		}
	}
	return kept.String()
}

func mentions(line string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) })
}

// version gathers one version of a manifest.
type version struct {
	text strings.Builder
	// cut is set when a changed line was too long, or too far down, to compare.
	cut   bool
	ended func()
}

func (v *version) read(line string, changed bool) {
	if v.text.Len() > maxScript || len(line) >= maxLine-1 {
		v.cut = v.cut || changed
		return
	}
	v.text.WriteString(line + "\n")
}

func (v *version) end() { v.ended() }

// compare returns readers that call differs unless both versions of a file agree in a part.
func compare(p part, differs func()) (was, now *version) {
	was, now = &version{ended: func() {}}, &version{}
	now.ended = func() {
		if was.cut || now.cut || p(was.text.String()) != p(now.text.String()) {
			differs()
		}
	}
	return was, now
}
