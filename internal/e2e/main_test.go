package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

// bin is the whole PATH of every world. It holds hub, worker and links to a few
// tools, so no agent on this machine can be found. TestMain sets it once.
var bin string

// root is the module's folder.
const root = "../.."

// waiting is how many tests run beyond one for each core, since at any time some only wait for a lease, a limit or another process.
const waiting = 6

func TestMain(m *testing.M) {
	// The command line has the last word.
	_ = flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+waiting))
	flag.Parse()
	var err error
	if bin, err = os.MkdirTemp("", "felloe-e2e-"); err == nil {
		defer os.RemoveAll(bin)
		err = install()
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// slow leaves a test out of a plain "make test". It is for those that take well over a second of CPU time.
func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip(`"make test SLOW=1" runs this`)
	}
}

func install() error {
	for _, tool := range []string{
		"sh", "git", "go", "basename", "cat", "cp", "dirname", "grep", "ls", "mkdir", "mkfifo", "mktemp", "paste", "rm", "sed",
	} {
		path, err := exec.LookPath(tool)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, filepath.Join(bin, tool)); err != nil {
			return err
		}
	}
	if *programs != "" {
		return os.CopyFS(bin, os.DirFS(*programs))
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "./cmd/hub", "./cmd/worker")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs: %w\n%s", err, out)
	}
	return nil
}

// dependOnSources keeps "go test" from reusing a cached result after the programs
// have changed: it watches the folders that a test lists, and not what a child builds.
var dependOnSources = sync.OnceFunc(func() {
	for _, folder := range []string{"cmd", "internal", "gen", "examples"} {
		_ = filepath.WalkDir(filepath.Join(root, folder), func(string, fs.DirEntry, error) error { return nil })
	}
})
