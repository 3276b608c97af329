package check

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/detect"
)

// Setup runs the setup command, configured or detected. The result is nil when
// there is none, or when it has succeeded in this worktree with the same inputs.
func Setup(ctx context.Context, job Job) (*pb.CheckResult, error) {
	root := os.DirFS(job.Dir)
	command := job.Settings.GetSetup()
	if !job.setupConfigured() {
		command = detect.Project(root).GetSetup()
	}
	if strings.TrimSpace(command) == "" {
		return nil, nil
	}
	if stamp, err := os.ReadFile(job.StampPath); err == nil && string(stamp) == fingerprint(root, command) {
		return nil, nil
	}
	// A setup that fails or is killed may have undone the one before it.
	if err := os.RemoveAll(job.StampPath); err != nil {
		return nil, err
	}

	result, err := Once(ctx, job, "setup: "+command, command)
	if err == nil && result.GetPassed() && job.StampPath != "" {
		// Taken afterwards, since a command may name the files that it writes.
		err = os.WriteFile(job.StampPath, []byte(fingerprint(root, command)), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("run the setup command %q: %w", command, err)
	}
	return result, nil
}

func (j Job) setupConfigured() bool { return j.Settings != nil && j.Settings.Setup != nil }

// SetupInputs returns, sorted, the files that decide what a setup command does: those that
// it names, and the manifests and lockfiles at the root and in the folders that it names.
func SetupInputs(root fs.FS, command string) []string {
	words := strings.FieldsFunc(command, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("'\"`;&|()<>=", r) })
	names := append(manifests(), words...)
	if slices.Contains(words, "make") {
		names = append(names, "Makefile")
	}
	dirs := []string{"."}
	for _, word := range words {
		if info, err := fs.Stat(root, path.Clean(word)); err == nil && info.IsDir() {
			dirs = append(dirs, path.Clean(word))
		}
	}
	slices.Sort(dirs)

	var inputs []string
	for _, dir := range slices.Compact(dirs) {
		for _, name := range names {
			// A word that is no valid pattern names no file.
			matches, _ := fs.Glob(root, path.Join(dir, name))
			inputs = append(inputs, slices.DeleteFunc(matches, func(file string) bool { return !isFile(root, file) })...)
		}
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// manifests returns patterns for the files that tell package managers what to install.
func manifests() []string {
	return []string{
		"package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "pnpm-lock.yaml", "pnpm-workspace.yaml",
		"yarn.lock", ".yarnrc", ".yarnrc.yml", "bun.lock", "bun.lockb",
		"go.mod", "go.sum", "go.work", "Cargo.toml", "Cargo.lock",
		"pyproject.toml", "uv.lock", "poetry.lock", "Pipfile", "Pipfile.lock", "requirements*.txt", "setup.py", "setup.cfg",
		"Gemfile", "Gemfile.lock", "composer.json", "composer.lock", "mix.exs", "mix.lock", ".gitmodules",
	}
}

// fingerprint sums up a command and its inputs.
func fingerprint(root fs.FS, command string) string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q", command)
	for _, name := range SetupInputs(root, command) {
		// An input that cannot be read counts as absent.
		if file, err := root.Open(name); err == nil {
			size, _ := io.Copy(sum, file)
			_, _ = fmt.Fprintf(sum, "%q%d", name, size)
			_ = file.Close()
		}
	}
	return fmt.Sprintf("%x\n", sum.Sum(nil))
}

func isFile(root fs.FS, name string) bool {
	info, err := fs.Stat(root, name)
	return err == nil && info.Mode().IsRegular()
}
