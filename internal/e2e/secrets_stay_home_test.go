package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
)

// madeUpToken is in pieces, so that no scanner takes it for a real one.
const madeUpToken = "gh" + "p_" + "Wd4Kq9Zt2Xb7Nm1Vc8" + "Rj5Hs3Lf6Yp0Gu2Ea9"

// objectsOn prints every git object that a hub has, whether or not a branch leads to it.
func (w *world) objectsOn(hub *server) string {
	return w.Sh(fmt.Sprintf(`find '%s/git' -type d -name '*.git' -prune -exec git --git-dir={} cat-file --batch-all-objects --batch \;`, hub.data))
}

func TestAPastedSecretGoesBackToItsAgentAndNeverReachesTheHub(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`
	implement:1) printf 'before\nkey = %s\nafter\n' ` + madeUpToken + ` >settings.txt; hold pasted; report done ;;
	fix:1) if ! first fix; then sed 's/FELLOE_REMOVED_SECRET/getenv/' settings.txt >"$E2E/mended"; cat "$E2E/mended" >settings.txt; fi; report done ;;`)
	hub := w.serve()
	w.worker("ann", "--checkpoint-every", "200ms")
	run := w.run()
	agent := w.held("pasted", run)
	w.awaitCheckpoint("r1-1")
	agent.release()
	run.exit(0).says("settings.txt:2 could not be committed")

	w.wantCalls("implement:1 fix:1 fix:1 review:1 final:")
	wantText(t, w.last("fix").saw("prompt"), "settings.txt:2", "it holds a secret")
	wantEqual(t, "the file", w.Git("show", branch+":settings.txt"), "before\nkey = getenv\nafter")
	wantText(t, w.objectsOn(hub), "key = FELLOE_REMOVED_SECRET")
	wantNoText(t, w.objectsOn(hub), madeUpToken)
}

func TestATokenThatABlockedAgentFoundShowsNowhere(t *testing.T) {
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`implement:1) token=` + madeUpToken + `; echo "trying $token"; echo "login $token" >login.txt; report blocked "It refuses $token." ;;`)
	in, hub := newInbox(t), w.serve()
	w.hub("webhook", "create", "team", in.url).ok()
	w.worker("ann")
	run := w.run().exit(1)
	hub.await(in.posts, `It refuses \[hidden\]`)

	wantText(t, w.hub("logs", "1").ok(), "trying [hidden]")
	wantText(t, w.objectsOn(hub), "login FELLOE_REMOVED_SECRET")
	wantNoText(t, in.posts.String()+run.stdout.String()+run.stderr.String()+w.objectsOn(hub), madeUpToken)
	w.wantNowhereIn(filepath.Join(w.Dir, outDir), madeUpToken)
	w.wantNowhereIn(hub.data, madeUpToken)
}

func TestAWorkerThatComesBackWithoutAVariableStillKeepsItsValueHome(t *testing.T) {
	const secret = "Zq81mV7xLk29Pw40Tr65"
	w := newWorld(t)
	w.plan("Hello")
	w.agent(`
	implement:1) if first try; then echo "begun ` + secret + `" >begun.txt; hold work; fi; behave ;;
	fix:1) echo begun >begun.txt; report done ;;`)
	hub := w.serve()
	worker, run := w.with("API_KEY="+secret).worker("ann"), w.run()
	w.held("work", run)
	worker.kill()
	w.worker("ann")
	run.exit(0)

	w.wantWork(branch, "begun.txt", "task-1.txt")
	wantText(t, w.objectsOn(hub), "begun FELLOE_REMOVED_SECRET")
	wantNoText(t, w.objectsOn(hub), secret)
}
