package evidence

import (
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/felloe-hq/felloe/internal/lazy"
)

const (
	// maxScript is how much of a script or a manifest is read.
	maxScript = 256 << 10
	// maxFollowed bounds the scripts that are read, and maxFolders the folders in which they are looked for.
	maxFollowed = 32
	maxFolders  = 8

	// readers take files as their subject, so what they name is no part of the gate.
	readers   = "grep egrep rg test [ [[ cat diff cmp ls wc head tail jq echo printf cp rm chmod shellcheck shfmt #"
	makefiles = "GNUmakefile makefile Makefile"
)

var (
	toolingName = lazy.Compile(`(?i)test|check|lint|verify|cover|^ci\b`)
	makeEntry   = lazy.Compile(`^([^\s:=#][^:=#]*?)\s*(?:[:?+!]*=|:)`)
)

// gate is what decides what the checks run.
type gate struct {
	// named holds the scripts and settings that the commands lead to.
	named map[string]bool
	// targets holds the words that are given to make, npm and their kin.
	targets []string
}

// recipesOf returns the files from which a program takes the commands to run.
func recipesOf(program string) []string {
	switch path.Base(program) {
	case "make", "gmake", "MAKE":
		return strings.Fields(makefiles)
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

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`;&|(){}<>=@$", r) })
}

// newGate follows the commands through shell scripts, recipes and package.json scripts.
func newGate(commands []string, root fs.FS) gate {
	g, folders := gate{named: map[string]bool{}}, []string{"."}
	texts := []string{strings.Join(commands, "\n")}
	for i := 0; i < len(texts); i++ {
		for command := range strings.FieldsFuncSeq(texts[i], func(r rune) bool { return strings.ContainsRune("\n;&|", r) }) {
			words := wordsOf(command)
			if len(words) == 0 || among(words[0], readers) || len(words) > 1 && words[1] == "-n" {
				continue
			}
			for n, word := range words {
				if word = path.Clean(word); n > 0 && among(words[n-1], "cd -C --prefix --dir --cwd") && len(folders) < maxFolders && !slices.Contains(folders, word) {
					folders = append(folders, word)
				}
			}
			for n, word := range words {
				names, follow := recipesOf(word), true
				if names != nil {
					g.targets = append(g.targets, targetsIn(words[n:])...)
				} else if names, follow = nil, isScript(word); decides(word, i == 0) {
					names = []string{word}
				}
				for _, file := range inFolders(folders, names) {
					if g.named[file] = true; follow && len(texts) < maxFollowed {
						if text := g.commandsIn(root, file); text != "" && !slices.Contains(texts, text) {
							texts = append(texts, text)
						}
					}
				}
			}
		}
	}
	return g
}

// targetsIn takes a command such as "make -C api lint". With no target, make runs its first.
func targetsIn(command []string) []string {
	var targets []string
	for n, word := range command[1:] {
		if !strings.HasPrefix(word, "-") && !among(command[n], "-C -f -j") {
			targets = append(targets, word)
		}
	}
	if targets == nil {
		return []string{".DEFAULT_GOAL"}
	}
	return targets
}

func isScript(word string) bool {
	return among(path.Ext(word), shellCode+" .mk") || path.Ext(word) == "" && strings.Contains(word, "/")
}

// decides reports whether a word of a command names a part of the gate. Commands also name the product that they try.
func decides(word string, direct bool) bool {
	top, _, _ := strings.Cut(path.Clean(word), "/")
	tooling := among(top, "scripts script tools hack ci .ci .github") || toolingName.MatchString(path.Base(word))
	if isScript(word) || among(path.Ext(word), ".json .yaml .yml .toml .ini .cfg .conf .xml") {
		return direct || tooling || path.Ext(word) == ".mk"
	}
	return tooling && among(path.Ext(word), ".py .js .mjs .cjs .ts .rb .pl") && (top == path.Clean(word) || !among(top, "src lib"))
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

// commandsIn returns the start of a script, or the recipes that the checks use.
func (g gate) commandsIn(root fs.FS, file string) string {
	if info, err := fs.Stat(root, file); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	opened, err := root.Open(file)
	if err != nil {
		return ""
	}
	defer opened.Close()
	content, _ := io.ReadAll(io.LimitReader(opened, maxScript)) // What cannot be read names nothing.
	if part := g.partOf(file); part != nil {
		return part(string(content))
	}
	return string(content)
}

// usedScripts returns the scripts of a package.json that the checks reach, and its settings of runners.
func (g gate) usedScripts(text string) string {
	var manifest map[string]json.RawMessage
	var scripts map[string]string
	_ = json.Unmarshal([]byte(text), &manifest) // What npm cannot read runs nothing.
	_ = json.Unmarshal(manifest["scripts"], &scripts)
	maps.DeleteFunc(scripts, func(_, script string) bool { return strings.Contains(script, "no test specified") })
	used := reached(scripts, append([]string{"test"}, g.targets...))
	for key := range strings.FieldsSeq(packageSettings) {
		if settings, err := json.MarshalIndent(manifest[key], "", " "); err == nil && manifest[key] != nil {
			used += string(settings) + "\n"
		}
	}
	return used
}

// usedRules returns the rules and variables of a Makefile that the checks reach.
func (g gate) usedRules(text string) string {
	entries, targets := map[string]string{}, append(strings.Fields("include export SHELL MAKEFLAGS .SHELLFLAGS .IGNORE .ONESHELL"), g.targets...)
	var names []string
	var first string
	var inRule bool
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		if match := makeEntry.FindStringSubmatch(line); match != nil {
			names, inRule = strings.Fields(match[1]), strings.HasSuffix(match[0], ":")
			if first == "" && inRule && line[0] != '.' {
				first = match[1]
			}
		} else if strings.HasPrefix(strings.TrimPrefix(line, "-"), "include ") {
			names = []string{"include"}
		} else if line[0] != '\t' || !inRule {
			continue
		}
		for _, name := range names[:min(len(names), maxFollowed)] {
			if len(entries[name]) < maxScript {
				entries[name] += line
			}
		}
	}
	if entries[".DEFAULT_GOAL"] == "" && first != "" && slices.Contains(targets, ".DEFAULT_GOAL") {
		targets = append(targets, strings.Fields(first)...)
	}
	return reached(entries, targets)
}

// reached joins the recipes that some targets lead to, with npm's hooks and patterns such as "test:*".
func reached(recipes map[string]string, targets []string) string {
	var used []string
	for queue := slices.Clone(targets); len(queue) > 0; queue = queue[1:] {
		names := []string{queue[0], "pre" + queue[0], "post" + queue[0]}
		if prefix, _, found := strings.Cut(queue[0], ":*"); found {
			names = slices.DeleteFunc(slices.Collect(maps.Keys(recipes)), func(name string) bool { return !strings.HasPrefix(name, prefix+":") })
		}
		for _, name := range names {
			if recipe, found := recipes[name]; found {
				delete(recipes, name)
				used, queue = append(used, recipe+"\n"), append(queue, wordsOf(recipe)...)
			}
		}
	}
	slices.Sort(used)
	return strings.Join(used, "")
}
