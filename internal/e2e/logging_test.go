package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

// wantOnlyRecords checks that every line of standard error is a log record in JSON.
func (p *process) wantOnlyRecords() {
	p.t.Helper()
	for line := range strings.Lines(p.stderr.String()) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" || record.Msg == "" {
			p.t.Errorf("%s printed %q", p.name, line)
		}
	}
}

func TestDaemonsLogOnlyJSONWhenAskedAndNothingBelowTheirLevel(t *testing.T) {
	w := newWorld(t)
	data := filepath.Join(w.scratch, "hub")
	serve := []string{"serve", "--data", data, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--log-format", "json"}
	hub := w.hub(serve...)
	hub.await(hub.stderr, `"msg":"listening","address":"127\.0\.0\.1:\d+"`)
	w.hub(serve...).exit(1).says(`"level":"ERROR"`, "in use by another hub").wantOnlyRecords()

	w.setenv("FELLOE_TOKEN=" + w.read(filepath.Join(data, "admin.token")))
	worker := w.worker("ann", "--log-format", "json")
	worker.interrupt()
	hub.interrupt()
	hub.wantOnlyRecords()
	worker.wantOnlyRecords()

	// The first start of a folder logs that it made the admin's token.
	quiet := w.hub("serve", "--data", w.folder("quiet"), "--listen", "127.0.0.1:0", "--log-level", "WARN")
	quiet.await(quiet.stderr, "listening on")
	wantNoText(t, quiet.stderr.String(), "level=INFO")
	hub.says(`"level":"INFO","msg":"administered"`)

	w.hub("serve", "--data", data, "--log-format", "xml").refused("text or json")
	w.hub("serve", "--data", data, "--log-level", "loud").refused("debug, info, warn or error")
}
