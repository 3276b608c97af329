package relocate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/felloe-hq/felloe/internal/disk"
	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/proc"
)

// Python is the environment that "python3" starts in a person's shell.
//
// It cannot be used as it is: an editable install in it imports the project from their checkout, and what one
// job installs in it reaches the next. So each job gets a virtual environment of its own that borrows the packages.
type Python struct {
	// Prefix is a virtual environment's folder, and is empty for any other.
	Prefix      string
	Interpreter string
	// Library is where packages go, from a virtual environment's folder.
	Library        string
	Sites, Scripts []string
}

// describePython first drops the current folder from the path, since the project may have a module of any name.
const describePython = `import sys
sys.path[:] = [p for p in sys.path if p]
import json, os, site, sysconfig
venv = sys.prefix != sys.base_prefix
user = site.ENABLE_USER_SITE
scheme = "venv" if "venv" in sysconfig.get_scheme_names() else "posix_prefix"
print(json.dumps({
    "Prefix": sys.prefix if venv else "",
    "Interpreter": os.path.realpath(sys.executable if os.path.islink(sys.executable) else getattr(sys, "_base_executable", sys.executable)),
    "Library": sysconfig.get_path("purelib", scheme, {"base": "/", "platbase": "/"}).lstrip("/"),
    "Sites": [p for p in sys.path if p in site.getsitepackages() or user and p == site.getusersitepackages()],
    "Scripts": [sysconfig.get_path("scripts")] + ([os.path.join(site.getuserbase(), "bin")] if user else []),
}))`

// FindPython asks the Python on an environment's PATH about itself. It returns nil when jobs can use that one as it is, or there is none.
func FindPython(ctx context.Context, environ []string, checkout string) *Python {
	if !mayUsePython(environ, checkout) {
		return nil
	}
	var out bytes.Buffer
	status, err := proc.Run(ctx, proc.Command{
		Argv: append(proc.Shell(`exec "$(command -v python3 || command -v python)" -B -c "$1"`), "sh", describePython),
		Dir:  checkout, Env: environ, Stdout: &out, Timeout: time.Minute,
	})
	// An install may print something as Python starts.
	said, p := bytes.TrimSpace(out.Bytes()), &Python{}
	if err != nil || status != 0 || json.Unmarshal(said[bytes.LastIndexByte(said, '\n')+1:], p) != nil {
		return nil
	}
	probe := Move{Checkout: checkout}
	for _, text := range p.pointers() {
		if probe.value(text) != text {
			return p
		}
	}
	if p.Prefix == "" {
		return nil
	}
	return p
}

// mayUsePython spares other projects the start of an interpreter.
func mayUsePython(environ []string, checkout string) bool {
	if slices.ContainsFunc(environ, func(variable string) bool {
		return strings.HasPrefix(variable, "VIRTUAL_ENV=") || strings.HasPrefix(variable, "PATH=") && strings.Contains(variable, "env/bin")
	}) {
		return true
	}
	return checkout != "" && slices.ContainsFunc([]string{"", "*/", "*/*/"}, func(depth string) bool {
		return slices.ContainsFunc([]string{"pyproject.toml", "setup.py", "requirements*.txt"}, func(name string) bool {
			matches, _ := fs.Glob(os.DirFS(checkout), depth+name)
			return len(matches) > 0
		})
	})
}

// pointers returns, by name, the files by which installs add to Python's path.
func (p *Python) pointers() map[string]string {
	files := map[string]string{}
	for _, site := range slices.Backward(p.Sites) {
		entries, _ := os.ReadDir(site) // Python, too, passes over what it cannot read.
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".pth") || strings.Contains(name, "editable") && strings.HasSuffix(name, ".py") {
				content, _ := os.ReadFile(filepath.Join(site, name))
				files[name] = string(content)
			}
		}
	}
	return files
}

// Borrow makes a new virtual environment in dir that has the same packages and scripts, and imports the project from the worktree.
func (p *Python) Borrow(dir string, m Move) error {
	bin, library := filepath.Join(dir, "bin"), filepath.Join(dir, p.Library)
	if err := errors.Join(disk.RemoveTree(dir), os.MkdirAll(bin, 0o777), os.MkdirAll(library, 0o777)); err != nil {
		return err
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "pyvenv.cfg"), []byte("home = "+filepath.Dir(p.Interpreter)+"\ninclude-system-site-packages = false\n"), 0o666),
		// Python reads these in the order of their names, and does not read those in a folder that one adds.
		os.WriteFile(filepath.Join(library, "!borrowed.pth"), []byte(strings.Join(p.Sites, "\n")+"\n"), 0o666),
	)
	for name, text := range p.pointers() {
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			// The environment may lie in the checkout, and its own files stay where they are.
			if p.Prefix == "" || !strings.Contains(line, p.Prefix+"/") {
				lines[i] = m.value(line)
			}
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(library, name), []byte(strings.Join(lines, "\n")), 0o666))
	}
	for _, name := range slices.Compact([]string{"python", "python3", filepath.Base(p.Interpreter)}) {
		if failure := os.Symlink(p.Interpreter, filepath.Join(bin, name)); !errors.Is(failure, fs.ErrExist) {
			err = errors.Join(err, failure)
		}
	}
	for _, scripts := range p.Scripts {
		entries, _ := os.ReadDir(scripts)
		for _, entry := range entries {
			err = errors.Join(err, p.borrowScript(filepath.Join(scripts, entry.Name()), bin))
		}
	}
	return err
}

// borrowScript gives bin a script that runs another under bin's Python. Any other program of a virtual environment gets a link.
func (p *Python) borrowScript(script, bin string) error {
	to := filepath.Join(bin, filepath.Base(script))
	if _, err := os.Lstat(to); err == nil || strings.HasPrefix(strings.ToLower(filepath.Base(script)), "activate") {
		return nil
	}
	if startsPython(script) {
		return os.WriteFile(to, []byte("#!/bin/sh\nexec "+vocab.ShellQuote(filepath.Join(bin, "python"))+" "+vocab.ShellQuote(script)+" \"$@\"\n"), 0o777)
	}
	if p.Prefix == "" {
		return nil
	}
	return os.Symlink(script, to)
}

// startsPython also knows the form, through sh, that installers write when the interpreter's path is long.
func startsPython(script string) bool {
	if info, err := os.Stat(script); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(script)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 512))
	first, rest, _ := strings.Cut(string(start), "\n")
	return strings.HasPrefix(first, "#!") && (strings.Contains(first, "python") || strings.HasPrefix(rest, "'''exec'"))
}

// Activate returns an environment that uses what Borrow made in dir, in place of the person's own.
func (p *Python) Activate(environ []string, dir string) []string {
	active := []string{"VIRTUAL_ENV=" + dir}
	for _, variable := range environ {
		if value, is := strings.CutPrefix(variable, "PATH="); is {
			entries := slices.DeleteFunc(filepath.SplitList(value), func(entry string) bool { return p.Prefix != "" && entry == filepath.Join(p.Prefix, "bin") })
			variable = "PATH=" + strings.Join(slices.Insert(entries, 0, filepath.Join(dir, "bin")), ":")
		}
		if !strings.HasPrefix(variable, "VIRTUAL_ENV=") {
			active = append(active, variable)
		}
	}
	return active
}
