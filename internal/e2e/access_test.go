package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
)

func TestLimitedTokensCarryARunThroughUntilTheWorkersIsRevoked(t *testing.T) {
	slow(t)
	w := newWorld(t)
	w.plan("One")
	w.agent(`implement:1) work; hold implementing; report done ;;`)
	w.serve()
	limited := func(name, role, project string) *world {
		return w.with("FELLOE_TOKEN=" + w.hub("token", "create", "--name", name, "--role", role, "--project", project, "--expires", "30d").ok())
	}
	dana, outsider := limited("dana", "owner.operator", "."), limited("olga", "owner.operator", "vault")
	first := limited("first", "worker", ".").worker("a")
	run := dana.run()
	w.held("implementing", run)

	outsider.run().exit(1).says(`"olga" is limited to other projects`)
	outsider.hub("logs", "r1-1").exit(1).says("hub whoami")
	outsider.hub("fetch", "r1").exit(1).says("hub whoami")
	wantNoText(t, outsider.hub("task", "list").ok()+outsider.hub("audit").ok(), "r1")
	wantText(t, outsider.hub("whoami").ok(), "projects: vault", "this repository's project: "+w.Git("rev-list", "--max-parents=0", "HEAD"))

	w.hub("token", "revoke", "first").ok()
	first.exit(1).says(`"first" was revoked`)
	// Under the same name and in the same folder, it hands back what it had done.
	limited("first", "worker", ".").worker("a")
	run.result(0)
	w.wantWork(branch, "task-1.txt")
	byToken := w.hub("audit", "--actor", "first").ok()
	wantText(t, byToken, "worker:a (first)", "claim", "submit")
	wantNoText(t, byToken, "run-start")
	wantEqual(t, "what the agent wrote", strings.Count(w.Git("show", branch+":task-1.txt"), "implement"), 2)
}

func TestTheAuditTrailIsPagedAndExported(t *testing.T) {
	w := newWorld(t)
	hub := w.serve()
	dev, rita := w.as("dev", "agent.develop"), w.as("rita", "owner.reader")
	w.hub("task", "create", "--title", "One").ok()
	dev.hub("task", "claim", "t1", "--reason", "mine\n\x1b[2J9  forged").ok()
	rita.hub("task", "fail", "t1").exit(1).says("read-only")

	latest := rita.hub("audit", "t1", "--limit", "2")
	table := latest.ok()
	wantText(t, table, "submitted -> running  mine 9 forged", "refused")
	wantNoText(t, table, "create", "\x1b")
	before := latest.await(latest.stderr, `--before (\d+)`)[1]
	var earlier []json.RawMessage
	expect.OK(t, json.Unmarshal([]byte(rita.hub("audit", "--task", "t1", "--before", before, "--json").ok()), &earlier))
	wantEqual(t, "entries on the page before", len(earlier), 1)

	var exported []string
	for line := range strings.Lines(rita.hub("audit", "--jsonl", "--since", "1h", "--after", "2").ok()) {
		entry := decode(t, line, &pb.AuditEntry{})
		exported = append(exported, entry.GetActor()+" "+entry.GetOperation())
	}
	wantEqual(t, "the export", exported, []string{"admin token-create", "admin create", "dev claim", "rita fail"})
	wantEqual(t, "entries until an hour ago", rita.hub("audit", "--json", "--until", "1h").ok(), "[]")

	w.hub("token", "revoke", "admin").exit(1).says("last superuser")
	wantNoText(t, w.hub("token", "revoke", hub.token).exit(2).stderr.String()+w.hub("token", "list", "--json").ok(), filepath.Base(hub.token))
	for _, mistaken := range []*process{w.hub("whoami", hub.token).exit(2), w.hub("run", "--json", hub.token).exit(2)} {
		wantNoText(t, mistaken.stdout.String()+mistaken.stderr.String(), filepath.Base(hub.token))
	}
	w.hub("token", "create", "--name", "late", "--role", "worker", "--expires", "2001-01-01").exit(2).says("in the future")
	w.hub("token", "create", "--name", "wide", "--role", "worker", "--project", "").exit(2).says("--project is empty")
	w.hub("token", "create", "--name", "typo", "--role", "owner.operater").exit(0).says("owner.operater is no built-in role")
}

func TestATokenComesOnlyFromTheHubMeantAndLeadsToIt(t *testing.T) {
	w := newWorld(t)
	plain, hub, typo := w.with(), w.serve(), filepath.Join(w.scratch, "typo")
	create := func(w *world, data string) *process {
		return w.hub("token", "create", "--name", "fleet", "--role", "worker", "--data", data)
	}
	create(plain, typo).exit(2).says("there is no hub in " + typo)
	create(w, typo).exit(2).says("both select a hub")
	hub.interrupt()
	hub.exit(0)
	create(plain, hub.data).exit(1).says("hub serve --data " + hub.data)
	again := w.serve()
	wantText(t, create(plain, hub.data).ok(), again.address)
}

func TestAnOperatorsCertificateServesOthersAndTokensStillWork(t *testing.T) {
	w := newWorld(t)
	// Its certificate is for example.com, from no CA of the hub's.
	source := httptest.NewTLSServer(nil)
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	expect.OK(t, err)
	w.in(w.scratch).Write(files{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	hub := w.serve("--tls-cert", filepath.Join(w.scratch, "cert.pem"), "--tls-key", filepath.Join(w.scratch, "key.pem"))
	wantText(t, w.hub("whoami").ok(), "name: admin")
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	conn, err := tls.Dial("tcp", hub.address, &tls.Config{RootCAs: roots, ServerName: "example.com", NextProtos: []string{"h2"}})
	expect.OK(t, err)
	defer conn.Close()
	wantEqual(t, "the protocol", conn.ConnectionState().NegotiatedProtocol, "h2")
}
