package e2e

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/felloe-hq/felloe/internal/auth"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/web"
)

// serveDashboard starts a hub with pages, and returns their address.
func (w *world) serveDashboard() (*server, string) {
	w.t.Helper()
	s := w.serve("--http", "127.0.0.1:0")
	return s, s.await(s.stderr, `the dashboard is at (\S+)\n`)[1]
}

// visitor uses the dashboard with cookies and no script. It follows no redirect.
type visitor struct {
	t      *testing.T
	site   string
	client http.Client
	// home is the path of its session, once it has one.
	home string
}

func newVisitor(t *testing.T, site string) *visitor {
	jar, err := cookiejar.New(nil)
	expect.OK(t, err)
	return &visitor{t: t, site: site, client: http.Client{Jar: jar, Timeout: patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

// reply is a response, with its body still to be read.
type reply struct {
	t *testing.T
	*http.Response
}

// ask sends a form if it is given one. Headers are "Name: value".
func (v *visitor) ask(path string, form url.Values, status int, headers ...string) reply {
	v.t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	if path != "/login" {
		path = v.home + path
	}
	req, err := http.NewRequestWithContext(v.t.Context(), method, v.site+path, strings.NewReader(form.Encode()))
	expect.OK(v.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	res, err := v.client.Do(req)
	expect.OK(v.t, err)
	v.t.Cleanup(func() { _ = res.Body.Close() })
	if res.StatusCode != status {
		v.t.Fatalf("%s %s %v gave %s, want %d:\n%s", method, path, headers, res.Status, status, reply{v.t, res}.text())
	}
	for _, cookie := range res.Cookies() {
		v.home = strings.TrimSuffix(cookie.Path, "/")
	}
	return reply{v.t, res}
}

func (r reply) text() string {
	r.t.Helper()
	body, err := io.ReadAll(r.Body)
	expect.OK(r.t, err)
	return string(body)
}

func (v *visitor) page(path string) string {
	v.t.Helper()
	return v.ask(path, nil, http.StatusOK).text()
}

func (v *visitor) logIn(token string) *visitor {
	v.t.Helper()
	v.ask("/login", url.Values{"token": {token}}, http.StatusSeeOther)
	return v
}

const asStream = "Accept: text/event-stream"

// stream opens a page's stream, and returns a function that reads on until a line holds a phrase.
func (v *visitor) stream(path string) (await func(phrase string)) {
	lines := bufio.NewReader(v.ask(path, nil, http.StatusOK, asStream).Body)
	return func(phrase string) {
		v.t.Helper()
		for {
			line, err := lines.ReadString('\n')
			if err != nil {
				v.t.Fatalf("the stream of %s never held %q: %v", path, phrase, err)
			}
			if strings.Contains(line, phrase) {
				return
			}
		}
	}
}

func TestDashboardGuards(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("The secret plan")
	w.run("--detach").exit(0)
	admin := newVisitor(t, site).logIn(hub.token)
	head := w.Git("rev-parse", "HEAD")
	pages := []string{"/", "/runs/r1", "/tasks/r1-1", "/workers", "/audit", "/log?task=r1-1", "/diff?project=" + head + "&base=" + head + "&head=" + head}
	wantRunning := func(t *testing.T) { wantText(t, admin.page("/runs/r1"), `badge asking">stalled`) }

	t.Run("no login, no data", func(t *testing.T) {
		stranger := newVisitor(t, site)
		for _, path := range pages {
			admin.page(path)
			res := stranger.ask(path, nil, http.StatusSeeOther)
			wantEqual(t, "where a stranger is sent", res.Header.Get("Location"), "/login?next="+url.QueryEscape(path))
			wantEqual(t, "a stranger's stream", stranger.ask(path, nil, http.StatusOK, asStream).text(), "event: logged-out\ndata: \"You are not logged in on this browser.\"\n\n")
		}
		for _, path := range []string{"/runs/r1/cancel", "/tasks/r1-1/fail", "/questions/q1"} {
			stranger.ask(path, url.Values{"attempt": {"0"}}, http.StatusUnauthorized)
		}
		stranger.ask("/enter/guess", nil, http.StatusUnauthorized)
		for _, token := range []string{"", "secret", hub.token + "X"} {
			res := stranger.ask("/login", url.Values{"token": {token}}, http.StatusUnauthorized)
			wantEqual(t, "cookies after a bad token", len(res.Cookies()), 0)
			wantNoText(t, res.text(), hub.token)
		}
		wantRunning(t)
	})

	t.Run("other sites are refused", func(t *testing.T) {
		for _, from := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example"} {
			admin.ask("/runs/r1/cancel", url.Values{}, http.StatusForbidden, from)
			admin.ask("/login", url.Values{"token": {hub.token}}, http.StatusForbidden, from)
		}
		admin.ask("/runs/r1/cancel", nil, http.StatusNotFound)
		for _, host := range []string{"rebound.example", "127.0.0.1.rebound.example:80", "localhost.rebound.example"} {
			admin.ask("/login", nil, http.StatusMisdirectedRequest, "Host: "+host)
		}
		admin.ask("/login", nil, http.StatusOK, "Host: localhost:8080")
		wantRunning(t)
	})

	t.Run("the policy allows nothing inline, and no page needs it", func(t *testing.T) {
		for _, path := range append(pages, "/login") {
			res := admin.ask(path, nil, http.StatusOK)
			policy := res.Header.Get("Content-Security-Policy")
			wantText(t, policy, "default-src 'none'", "frame-ancestors 'none'")
			wantNoText(t, policy, "unsafe", "*")
			wantNoText(t, res.text(), "<script>", "<style", " style=", "http://", "https://", "ZgotmplZ")
		}
	})

	t.Run("the cookie is guarded, and is not the token", func(t *testing.T) {
		reach, err := auth.ParseToken(hub.token)
		expect.OK(t, err)
		secret := string(reach.Secret)
		reach.Secret = ""
		dashboard := web.New(web.Config{Reach: reach, Secure: true})
		defer dashboard.Close()
		overTLS := httptest.NewTLSServer(dashboard)
		defer overTLS.Close()
		v := newVisitor(t, overTLS.URL)
		v.client.Transport = overTLS.Client().Transport
		res := v.ask("/login", url.Values{"token": {hub.token}, "next": {"//other.example"}}, http.StatusSeeOther, "Host: hub.example.com")
		wantText(t, res.Header.Get("Set-Cookie"), "__Secure-", "Path=/s/", "HttpOnly", "Secure", "SameSite=Lax")
		wantNoText(t, res.Header.Get("Set-Cookie"), secret)
		wantEqual(t, "the page after login", res.Header.Get("Location"), v.home+"/")
	})

	t.Run("a person has their token's rights and name", func(t *testing.T) {
		reader := newVisitor(t, site).logIn(w.tokenOf("watcher", "owner.reader"))
		wantNoText(t, reader.page("/runs/r1"), "Pause")
		wantText(t, reader.ask("/runs/r1/cancel", url.Values{"text": {"my long reason"}}, http.StatusForbidden).text(), "watcher", "my long reason")
		wantRunning(t)
		wantText(t, admin.page("/audit?refused=on"), "watcher")

		operator := newVisitor(t, site).logIn(w.tokenOf("steerer", "owner.operator"))
		for _, operation := range []string{"pause", "resume"} {
			operator.ask("/runs/r1/"+operation, url.Values{"back": {"/runs/r1"}}, http.StatusSeeOther)
		}
		wantText(t, w.hub("audit", "--actor", "steerer").ok(), "paused", "running")

		outsider := newVisitor(t, site).logIn(w.hub("token", "create", "--name", "outsider", "--role", "owner.operator", "--project", "other").ok())
		wantNoText(t, outsider.page("/")+outsider.page("/audit"), "/r1", "greet")
		for _, path := range []string{"/runs/r1", "/tasks/r1-1", pages[5], pages[6]} {
			wantNoText(t, outsider.ask(path, nil, http.StatusForbidden).text(), "secret plan")
		}
	})

	t.Run("revoking a token or logging out ends the session", func(t *testing.T) {
		token := w.tokenOf("leaver", "owner.reader")
		for _, end := range []func(*visitor){
			func(v *visitor) { v.ask("/logout", url.Values{}, http.StatusSeeOther) },
			func(*visitor) { w.hub("token", "revoke", "leaver").ok() },
		} {
			v := newVisitor(t, site).logIn(token)
			await := v.stream("/runs/r1")
			await("The secret plan")
			end(v)
			await("event: logged-out")
			v.ask("/runs/r1", nil, http.StatusSeeOther)
		}
	})
}

func TestDashboardJudgesOnlyTheAttemptThatWasShown(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	admin := newVisitor(t, site).logIn(hub.token)
	id := w.hub("task", "create", "--title", "By hand").ok()
	submit := func() {
		w.hub("task", "claim", id).ok()
		w.hub("task", "submit", id).ok()
	}
	submit()
	wantText(t, admin.page("/tasks/"+id), "Approve", "Reject", `name="attempt" value="1"`)
	admin.ask("/tasks/"+id+"/reject", url.Values{"attempt": {"1"}, "text": {"Too\r\nshort"}}, http.StatusSeeOther)
	wantEqual(t, "the reason", w.task(id).GetReason(), "Too\nshort")
	submit()
	admin.ask("/tasks/"+id+"/approve", url.Values{"attempt": {"1"}}, http.StatusConflict)
	admin.ask("/tasks/"+id+"/approve", url.Values{"attempt": {"2"}}, http.StatusSeeOther)
	wantEqual(t, "the state", w.task(id).GetState(), "approved")
}

func TestAMistypedAuditFilterCanBeCorrected(t *testing.T) {
	hub, site := newWorld(t).serveDashboard()
	wantText(t, newVisitor(t, site).logIn(hub.token).page("/audit?run=r9&actor=ann"), `value="r9"`, `value="ann"`, "Nothing matches")
}

func TestALocalRunPrintsALinkThatWorksOnce(t *testing.T) {
	w := newWorld(t)
	w.plan("Greet")
	w.agent(`implement:1) hold work; behave ;;`)
	run := w.run()
	link := run.await(run.stderr, `dashboard: (http://127\.0\.0\.1:\d+)(/\S+)\n`)
	work := w.held("work", run)

	owner, second := newVisitor(t, link[1]), newVisitor(t, link[1])
	res := owner.ask(link[2], nil, http.StatusSeeOther)
	wantEqual(t, "where the link leads", res.Header.Get("Location"), owner.home+"/runs/r1")
	wantText(t, second.ask(link[2], nil, http.StatusUnauthorized).text(), "hub dashboard")
	second.ask("/runs/r1", nil, http.StatusSeeOther)

	await := owner.stream("/runs/r1")
	await("Greet: running")
	work.release()
	run.exit(0)
	await("final review passed")
	await("event: end")

	later := w.hub("dashboard", "greet")
	link = later.await(later.stdout, `^(http://127\.0\.0\.1:\d+)(/\S+)\n`)
	owner = newVisitor(t, link[1])
	owner.ask(link[2], nil, http.StatusSeeOther)
	wantText(t, owner.page("/tasks/r1-1"), "landed", "implement 1 round 0", "passed review")
	later.interrupt()
	later.exit(0)
}

func TestARunsPageSaysThatARateLimitHoldsItUp(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.plan("Greet")
	w.agent(`implement:1) result '{"retryAfterSeconds": 3600}'; exit 75 ;;`)
	w.worker("one")
	w.run("--detach").exit(0)
	admin := newVisitor(t, site).logIn(hub.token)
	admin.stream("/runs/r1")("is resting")
	wantText(t, admin.page("/tasks/r1-1"), "There is no commit yet")
}

func TestDashboardFollowsAChangedPlanAndShowsWhoseMoveItIs(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	admin := newVisitor(t, site).logIn(hub.token)
	w.Commit("Add an audit", files{"felloe.yaml": `checks: [sh check.sh]
workflow:
  states: [submitted, running, review, audit, approved, waiting, completed, failed]
  transitions:
    approve: {to: audit}
    sign-off: {from: audit, to: approved}
  permissions:
    sign-off: [owner.operator]
`})
	w.plan("Greet", "Dropped")
	w.run("--detach").exit(0)
	wantText(t, admin.page("/"), "no worker is connected")
	wantText(t, admin.page("/runs/r1"), "Dropped")
	wantText(t, admin.page("/tasks/r1-2"), "Do it")

	w.plan("Greet warmly")
	w.run("--detach").exit(0)
	w.worker("one")
	w.events()
	wantText(t, admin.page("/"), "(1) Runs", "Your move")
	page := admin.page("/runs/r1")
	wantText(t, page, `id="stuck-r1-1"`, "Greet warmly", "state audit")
	wantNoText(t, page, "node-r1-2")
	wantText(t, admin.page("/tasks/r1-1"), "It needs you", "sign-off")
	wantText(t, admin.page("/tasks/r1-2"), "no longer in the plan")
}

func TestTheFrontPageWarnsOfABranchThatIsNotCheckedOrNotWhole(t *testing.T) {
	w := newWorld(t)
	w.needs("ln")
	hub, site := w.serveDashboard()
	w.plan("Greet", "Wave")
	w.agent(`implement:1) hold start; behave ;; implement:2) ln -s "$E2E" scratch; behave ;;`)
	worker := w.worker("one")
	run := w.runPlan(change, "--no-checks")
	start := w.held("start", worker)
	admin := newVisitor(t, site).logIn(hub.token)
	wantNoText(t, admin.page("/"), "was left out")

	start.release()
	wantText(t, run.ok(), "Warning: no checks were run")
	wantText(t, admin.page("/"), "2 warnings", "No checks were run", "was left out of the commit")
	wantText(t, w.hub("status").ok(), "no checks were run", "Task 2, warning: scratch was left out of the commit")
	w.hub("dismiss").ok()
	wantNoText(t, admin.page("/"), "No checks were run")
}

func TestWorkThatRanAheadOnABlockedTaskKeepsItsVerdict(t *testing.T) {
	w := newWorld(t)
	w.ahead = true
	hub, site := w.serveDashboard()
	w.plan("Greet", "Wave")
	w.agent(`review:1) hold judge; reject F1 "Too curt" ;; fix:1) report blocked "No library" ;;`)
	worker := w.worker("one")
	run := w.run()
	judge := w.held("judge", worker)
	run.await(run.stderr, "task 2: review: passed")
	judge.release()
	run.exit(1)

	page := newVisitor(t, site).logIn(hub.token).page("/tasks/r1-2")
	wantText(t, page, "passed review")
	wantNoText(t, page, "sent back")
	wantNoText(t, w.hub("audit", "2", "--actor", "one").ok(), "set-state")
}

func TestARunsPageSaysWhatIsNotYetKnownAndWhatIsNotJudged(t *testing.T) {
	w := newWorld(t)
	hub, site := w.serveDashboard()
	w.Git("rm", "-q", "felloe.yaml")
	w.Commit("Test with npm", files{"package.json": `{"scripts": {"test": "true"}}`})
	w.Write(files{"plan.md": "# Plan\n\n## Task 1: Greet\n\nDo it.\n\n## Task 2: Wave\n\nDo it.\n\n## Acceptance criteria\n\n- It greets and waves\n"})
	w.runPlan("plan.md", "--label", "gpu", "--tasks", "1", "--detach").exit(0)
	admin := newVisitor(t, site).logIn(hub.token)
	page := admin.page("/runs/r1")
	wantText(t, page, "worker run --label gpu", "not judged", "It greets and waves")
	wantNoText(t, page, "has no checks")
	wantNoText(t, admin.page("/tasks/r1-2"), "It needs you")
	wantText(t, w.hub("report").ok(), "It greets and waves | not judged")

	w.hub("cancel").ok()
	page = admin.page("/runs/r1")
	wantText(t, page, "1 cancelled", "the run was cancelled")
	wantNoText(t, page, "to do", "Dismiss")
	wantText(t, w.hub("report").ok(), "**cancelled**")
	w.hub("revise", "Be brief.").exit(0).says("takes up the whole run")
}
