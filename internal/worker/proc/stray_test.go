package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyAnOrphanWithNoEnvironmentAndNoTerminalIsAStray(t *testing.T) {
	terminal := process{identity{10, 1}, 2, 10}
	for name, c := range map[string]struct {
		process process
		environ []string
		want    bool
	}{
		"leads its session":      {process{identity{20, 2}, 1, 20}, []string{"", ""}, true},
		"its leader has ended":   {process{identity{20, 2}, 1, 15}, nil, true},
		"shows its environment":  {process{identity{20, 2}, 1, 20}, []string{"A=b"}, false},
		"has a parent":           {process{identity{20, 2}, 10, 20}, nil, false},
		"left by a person's job": {process{identity{20, 2}, 1, 10}, nil, false},
	} {
		if got := stray(c.process, c.environ, []process{terminal, c.process}); got != c.want {
			t.Errorf("%s: stray = %v", name, got)
		}
	}
}

func TestAStrayIsEndedOnlyInTheCommandsFolder(t *testing.T) {
	t.Parallel()
	const script = `sleep 0.05; for folder in . ../beside; do
		(cd $folder; env -i perl -MPOSIX -e 'setsid; open F, ">new"; print F $$; close F; rename "new", "pid"; sleep 60' >/dev/null 2>&1 &)
		until [ -e $folder/pid ]; do sleep 0.01; done
	done`
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("it needs perl")
	}
	root := t.TempDir()
	for _, folder := range []string{"own", "beside"} {
		if err := os.Mkdir(filepath.Join(root, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := Run(t.Context(), Command{Argv: Shell(script), Dir: filepath.Join(root, "own"), Env: environ(), Owner: t.Name()}); err != nil {
		t.Fatal(err)
	}
	all, err := processes()
	if err != nil {
		t.Fatal(err)
	}
	survivor := func(folder string) (p process, alive bool) {
		text, _ := os.ReadFile(filepath.Join(root, folder, "pid"))
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		i := slices.IndexFunc(all, func(p process) bool { return p.pid == pid })
		if i < 0 {
			return p, false
		}
		_ = syscall.Kill(pid, syscall.SIGKILL)
		return all[i], true
	}
	_, outlived := survivor("own")
	beside, spared := survivor("beside")
	if spared && beside.parent != 1 {
		t.Skip("another process than the first adopts orphans here")
	}
	if outlived || !spared {
		t.Errorf("the one in the folder lives: %v; the one beside it: %v", outlived, spared)
	}
}
