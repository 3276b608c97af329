package e2e

import "testing"

func TestFetchingATaskBringsItsEarlierRounds(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1 | fix:1) echo "$FELLOE_JOB" >>broken; behave ;;`)
	w.run("--max-fix-rounds", "2").result(1)
	w.hub("fetch", "1").ok()
	for ref, want := range map[string]string{"rounds/r1-1/1": "implement", "rounds/r1-1/2": "implement\nfix", "tasks/r1-1": "implement\nfix\nfix"} {
		wantEqual(t, ref, w.Git("show", "refs/felloe/"+ref+":broken"), want)
	}
}
