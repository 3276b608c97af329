// Package config reads felloe.yaml, the optional settings of a repository or of a package in it, and
// worker.yaml, those of a machine. It reports only what a file sets, and applies no defaults.
package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/job"
	"github.com/felloe-hq/felloe/internal/usertext"
	"github.com/felloe-hq/felloe/internal/vocab"
)

// Name is the settings file's name.
const Name = "felloe.yaml"

// maxBytes bounds the settings file and each prompt template.
const maxBytes = 1 << 20

// File is what felloe.yaml sets, with every path from the repository's root. A zero value means that the file does not say.
type File struct {
	Project, Branch, Out string
	Slots                int
	// Join lists groups of task ids that run as one task.
	Join [][]string
	// Copy and Env are for the local worker alone: files of the user's checkout, and variables, to pass on.
	Copy, Env []string
	// Settings is never nil.
	Settings *pb.RunSettings
	Origin
}

// Origin says where settings were read, by paths from the repository's root.
type Origin struct {
	// Package is the folder whose file lies over the root's, if one does.
	Package string
	// Read lists the settings files, and the templates and workflows that they name.
	Read []string
	// ChecksFile and JoinFile are the files that set those keys.
	ChecksFile, JoinFile string
	Warnings             []string
}

// Load reads the settings at a repository's root. A missing or empty file sets nothing.
func Load(root fs.FS) (File, error) { return LoadNearest(root, ".") }

// LoadNearest reads the root's settings, and lays over them those of the nearest folder, from dir upwards, that has its own.
func LoadNearest(root fs.FS, dir string) (File, error) {
	file := File{Settings: &pb.RunSettings{}}
	_, err := file.lay(root, ".")
	for found := false; err == nil && !found && dir != path.Dir(dir); dir = path.Dir(dir) {
		if found, err = file.lay(root, dir); found {
			file.Package = dir
		}
	}
	if err != nil {
		return File{Settings: &pb.RunSettings{}}, err
	}
	return file, nil
}

// lay sets the keys that the file in dir has, and leaves the others.
func (f *File) lay(root fs.FS, dir string) (found bool, err error) {
	name := path.Join(dir, Name)
	text, err := readText(root, name)
	if errors.Is(err, fs.ErrNotExist) || !fs.ValidPath(name) {
		misnamed := path.Join(dir, "felloe.yml")
		if _, err := fs.Stat(root, misnamed); err == nil {
			return false, fmt.Errorf("%s is not read; rename it to %s", misnamed, Name)
		}
		return false, nil
	}
	if err != nil {
		return false, err
	}
	f.Read = append(f.Read, name)
	top, err := parse(name, text)
	if err != nil || top.absent() {
		return true, err
	}
	top.dir = dir
	return true, top.fields(f.keys(root))
}

func readText(root fs.FS, name string) (string, error) {
	info, err := fs.Stat(root, name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxBytes {
		return "", fmt.Errorf("%s must be a file of at most %d MiB", name, maxBytes>>20)
	}
	raw, err := fs.ReadFile(root, name)
	return usertext.Decode(raw), err
}

// parse returns the file's one YAML document.
func parse(file, text string) (value, error) {
	var top value
	from := &source{file: file, dir: ".", lines: strings.Split(text, "\n")}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return top, nil
		}
		if err != nil {
			return top, syntaxError(file, err)
		}
		next := value{node: document.Content[0], name: "the file", source: from}
		switch {
		case top.absent():
			top = next
		case !next.absent():
			return top, next.errorf(`has a second YAML document; remove the "---" before it`)
		}
	}
}

func syntaxError(file string, err error) error {
	// The library leaves the line out when it is the first.
	line, cause := "1", strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		line, cause, _ = strings.Cut(rest, ": ")
	}
	return fmt.Errorf("%s:%s: not valid YAML: %s; save it as UTF-8, use plain spaces and no tabs, and quote values that hold punctuation",
		file, line, cause)
}

func (f *File) keys(root fs.FS) []key {
	s := f.Settings
	return []key{
		{"project", field{wordForm.schema, f.setProject}, inWords("its root commit"), "The repository's name on a hub."},
		{"branch", into(&f.Branch, wordForm), inWords("`felloe/<plan name>`"), "The result branch."},
		{"out", into(&f.Out, form[string]{wordForm.schema, out}), inWords("`.felloe/<plan name>`"), "The folder for briefs, reports and reviews."},
		{"slots", into(&f.Slots, slotsForm), is(3), "How many jobs the local worker runs at once."},
		{"copy", into(&f.Copy, localPathsForm(`^(/|\.$)`)), none, "Untracked files, such as `.env`, that the local worker copies into worktrees."},
		{"env", into(&f.Env, variablePatternsForm), none, "Variables (`NAME` or `PREFIX*`) that the local worker passes to jobs."},
		{"agent", into(&s.Agent, suggesting(wordForm, "claude", "codex", "gemini", "opencode")), inWords("the first found"), "The agent that writes the code."},
		{"reviewer", into(&s.Reviewer, wordForm), inWords("the worker's choice"), "The agent that reviews."},
		{"checks", field{oneOrMany(checkSchema()), f.setChecks}, inWords("detected"), "Commands that every commit must pass, in order. `[]` means none."},
		{"setup", into(&s.Setup, form[*string]{textForm.schema, setup}), inWords("detected"), "A command that prepares each worktree. `false` means none."},
		{"allow_red_base", into(&s.AllowRedBase, flagForm), is(false), "Start even if the checks already fail. Tests that failed before a task do not count against it."},
		{"parallel_checks", into(&s.ParallelChecks, flagForm), is(false), "Let a worker run several jobs' checks at once."},
		{"parallel", into(&s.Parallel, flagForm), is(false), "Run tasks together if they name different files."},
		{"allow_partial", into(&s.AllowPartial, flagForm), is(false), "Go on past a blocked task, skipping only the tasks that need it."},
		{"max_retries", into(&s.MaxRetries, countForm), is(3), "Retries after a crash, timeout or missing result."},
		{"max_fix_rounds", into(&s.MaxFixRounds, countForm), is(5), "Rounds of fixes for each task."},
		{"ahead", into(&s.Ahead, countForm), is(1), "How many unlanded tasks a task may build on (0 for `hub solve`)."},
		{"budget", into(&s.RunBudget, budgetForm), none, "What agents may spend on the run."},
		{"task_budget", into(&s.TaskBudget, budgetForm), none, "What agents may spend on each task."},
		{"timeout", into(&s.Timeout, durationForm), none, "Time limit for the run."},
		{"job_timeout", into(&s.JobTimeout, durationForm), is("1h"), "Time limit for one agent call, or one of a worker's own steps."},
		{"idle_timeout", into(&s.IdleTimeout, durationForm), is("10m"), "How long an agent may print nothing."},
		{"check_timeout", into(&s.CheckTimeout, durationForm), is("30m"), "Time limit for one check, or setup."},
		{"labels", into(&s.Labels, list(wordForm)), none, "Use only workers with all these labels."},
		{"tick", into(&s.NoTick, offForm), is(true), "Tick the plan's boxes when the run ends."},
		{"red_proof", into(&s.NoRedProof, offForm), is(true), "Probe whether new tests would notice a missing or wrong change."},
		{"join", field{joinSchema, f.setJoin}, none, "Tasks to run as one, such as `[[2, 3]]`."},
		{"pipeline", into(&s.Pipeline, nameForm), is("default"), "The stages to follow: `sdlc`, or a pipeline on the hub."},
		{"workflow", field{workflowSchema, func(v value) error { return f.layWorkflow(v, root) }}, none, "Changes to the pipeline, or a file that holds them."},
		{"prompts", field{object(f.promptKeys(root)), func(v value) error { return f.layPrompts(v, root) }}, inWords("built in"), "Your own prompts, as paths from this file's folder."},
	}
}

var (
	slotsForm = numberForm(1, vocab.MaxSlots, func(n int32) int { return int(n) })
	countForm = numberForm(0, 1000, proto.Int32)
	offForm   = form[bool]{flagForm.schema, off}

	joinSchema = &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{Type: "array", MinItems: new(2), Items: wordForm.schema}}
)

func (f *File) setChecks(v value) (err error) {
	f.Settings.Checks, err = checks(v)
	f.Settings.NoChecks, f.ChecksFile = len(f.Settings.GetChecks()) == 0, v.file
	return err
}

func (f *File) setJoin(v value) (err error) {
	f.Join, err = each(v, joinGroup)
	f.JoinFile = v.file
	return err
}

// setProject takes only the root's word, so that a repository has the same runs from every folder.
func (f *File) setProject(v value) error {
	name, err := v.word()
	if v.dir == "." {
		f.Project = name
	} else if name != f.Project {
		f.Warnings = append(f.Warnings, v.errorf("is not read here, since it names the whole repository; set it in the root's %s", Name).Error())
	}
	return err
}

func out(v value) (string, error) {
	dir, err := v.word()
	if path.IsAbs(dir) {
		return dir, err
	}
	return path.Join(v.dir, dir), err
}

func setup(v value) (*string, error) {
	if on, err := v.flag(); err == nil && !on {
		return proto.String(""), nil
	}
	command, err := v.text()
	if command = strings.TrimSpace(command); command != "" && v.dir != "." {
		// "&&" would guard only the first of several commands.
		command = "cd " + vocab.ShellQuote("./"+v.dir) + " || exit; " + command
	}
	return &command, err
}

// off reads a flag for a field that says the opposite.
func off(v value) (bool, error) {
	on, err := v.flag()
	return !on, err
}

func joinGroup(v value) ([]string, error) {
	ids, err := each(v, value.word)
	if err == nil && len(ids) < 2 {
		err = v.errorf("takes lists of two or more task ids, such as [[2, 3]]")
	}
	return ids, err
}

func (f *File) layPrompts(v value, root fs.FS) error {
	if f.Settings.Prompts == nil {
		f.Settings.Prompts = map[string]string{}
	}
	return v.fields(f.promptKeys(root))
}

func (f *File) promptKeys(root fs.FS) (keys []key) {
	for _, kind := range []job.Kind{job.Implement, job.Fix, job.Review, job.Rereview, job.Final, job.Plan} {
		keys = append(keys, key{string(kind), field{wordForm.schema, func(v value) (err error) {
			_, f.Settings.Prompts[string(kind)], err = f.namedFile(v, root)
			return err
		}}, none, "The template file for that job."})
	}
	return keys
}

// namedFile reads the file of the repository that a value names.
func (f *File) namedFile(v value, root fs.FS) (name, text string, err error) {
	written, err := v.word()
	if err != nil {
		return "", "", err
	}
	if name, err = v.fromRoot(written); err != nil {
		return "", "", err
	}
	text, err = readText(root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", "", v.errorf("names %q, which does not exist; give a file's path from this file's folder", written)
	case err != nil:
		return "", "", v.errorf("cannot be read: %v", err)
	case strings.TrimSpace(text) == "":
		return "", "", v.errorf("names %q, which is empty; write it or remove the key", written)
	}
	f.Read = append(f.Read, name)
	return name, text, nil
}
