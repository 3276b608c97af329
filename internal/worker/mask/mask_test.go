package mask_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/worker/mask"
)

const key = "Zq81-mV7x-Lk29-Pw40-Tr65"

func TestSecretsAreHiddenWholeAndInPart(t *testing.T) {
	m := mask.New(key, "p@ss w0rd", "short", "first line\nsecond line\n", "пароль-пароль")
	for text, want := range map[string]string{
		"a " + key + " b":           "a [hidden] b",
		key + key + "\n" + key:      "[hidden]\n[hidden]",
		"cut " + key[:15] + "…":     "cut [hidden]…",
		key[9:] + " is a tail":      "[hidden] is a tail",
		key[:12] + "!\n" + key[12:]: "[hidden]!\n[hidden]",
		"?p=p%40ss+w0rd p@ss w0rd":  "?p=[hidden] [hidden]",
		`"first line\nsecond line"`: `"[hidden]\n[hidden]"`,
		"пароль-пя":                 "[hidden]я",
		"пароль-пб":                 "[hidden]\uFFFD",
		"short, and " + key[:11]:    "short, and " + key[:11],
	} {
		if got := m.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestAFinishedLineIsNeverHeldBack(t *testing.T) {
	s := mask.Stream{Masker: mask.New(key)}
	if got := string(s.Feed([]byte("done\n" + key[:5]))); got != "done\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzNoWayOfPartingATextShowsASecret(f *testing.F) {
	f.Add(key, "before ", " after\n", []byte{9, 1, 3})
	f.Add("aaaaaaaa", "aaaaaaa", "aaaa\naaaa", []byte{0})
	f.Add("abcdabcdabcdabcd", "abcdabc", "abcdabcdab\xff", []byte{10, 11, 12})
	f.Add("two\nlines of secret", "", "", []byte{2})
	f.Fuzz(func(t *testing.T, secret, before, after string, sizes []byte) {
		m, text := mask.New(secret, key), before+secret+after+key
		s, rest := mask.Stream{Masker: m}, []byte(text)
		var got []byte
		for i := 0; len(rest) > 0; i++ {
			size := 1
			if len(sizes) > 0 {
				size = min(len(rest), 1+int(sizes[i%len(sizes)]))
			}
			got, rest = append(got, s.Feed(rest[:size])...), rest[size:]
		}
		got = append(got, s.Flush()...)
		if whole := m.Text(text); strings.ToValidUTF8(string(got), "\uFFFD") != whole {
			t.Fatalf("in parts %q, but whole %q", got, whole)
		}
		for line := range strings.Lines(strings.ReplaceAll(secret, "\r", "\n") + "\n" + key) {
			line = strings.TrimSpace(line)
			shown := func(between []byte) bool { return bytes.Contains(between, []byte(line)) }
			if len(line) >= 8 && slices.ContainsFunc(bytes.Split(got, []byte(mask.Marker)), shown) {
				t.Fatalf("%q shows in %q", line, got)
			}
		}
	})
}

func TestEveryStringOfARecordIsMasked(t *testing.T) {
	record := func(text string) *pb.Outcome {
		return &pb.Outcome{Agent: text, Result: &pb.Outcome_Checks{Checks: &pb.CheckRun{
			Results: []*pb.CheckResult{{Name: "test", Passed: true}, {Output: "got " + text}},
			Tests:   &pb.TestEvidence{Skips: []string{"plain", text}},
			Detected: &pb.Detected{Checks: []*pb.Check{
				{Action: &pb.Check_Command{Command: text}},
				{Action: &pb.Check_Http{Http: &pb.HttpCall{Headers: map[string]string{"X-Key": text}}}},
			}},
		}}}
	}
	got := record(key)
	mask.New(key).Message(got)
	if diff := cmp.Diff(record(mask.Marker), got, protocmp.Transform()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestVariablesAreJudgedByNameAndByForm(t *testing.T) {
	zeros := strings.Repeat("0", 64)
	for variable, want := range map[string]string{
		"ANTHROPIC_API_KEY=" + key:                                "[hidden]",
		"PGPASSWORD=hunter2hunter2":                               "[hidden]",
		"npm_config__authToken=" + key:                            "[hidden]",
		"MYSQL_PWD=correct horse":                                 "[hidden]",
		"AWS_SECRET_ACCESS_KEY=/Jalr/XUtnFEMI/K7MDENG":            "[hidden]",
		"SLACK_WEBHOOK_URL=https://hooks.test/T0/B0/XyZ":          "[hidden]",
		"WORK=ghp_" + strings.Repeat("aB3", 12):                   "[hidden]",
		"DATABASE_URL=postgres://app:s3cr3t%21pw@db/app":          "postgres://app:[hidden]@db/app",
		"FEED=https://feed.test/a?page=12345678&sig=" + key:       "https://feed.test/a?page=12345678&sig=[hidden]",
		"FELLOE_TOKEN=felloe:hub.test:1/" + zeros + "/SECRET2345": "felloe:hub.test:1/" + zeros + "/[hidden]",
	} {
		_, value, _ := strings.Cut(variable, "=")
		if got := mask.New(mask.InEnviron([]string{variable})...).Text(value); got != want {
			t.Errorf("%s shows as %q, want %q", variable, got, want)
		}
	}
}

func TestHarmlessValuesAreLeftAlone(t *testing.T) {
	for _, variable := range []string{
		"API_KEY=short", "PWD=/Users/Ann/work", "OLDPWD=/Users/Ann/work", "PATH=/usr/local/bin", "GIT_AUTHOR_NAME=Ann Example",
		"SSH_AUTH_SOCK=/tmp/ssh-Xy/agent", "GOOGLE_APPLICATION_CREDENTIALS=/home/ann/key.json", "TOKEN_TTL=86400000",
		"POSTGRES_PASSWORD=postgres", "DATABASE_URL=postgres://postgres:postgres@localhost/app", "GOPRIVATE=github.com/example",
		"KEYBOARD=english-international", "TOKENIZERS_PARALLELISM=sometimes", "AUTH_URL=http://localhost:3000",
		"WEBHOOK_URL=http://localhost:3000/hook", "BRANCH=sk-fix-the-login-page-again",
	} {
		if got := mask.New(mask.InEnviron([]string{variable})...).Text(variable); got != variable {
			t.Errorf("%s became %s", variable, got)
		}
	}
}

func TestSecretsAreFoundInLocalFiles(t *testing.T) {
	for _, c := range []struct{ name, content string }{
		{".env", "APP_ENV=development\r\nexport API_TOKEN=@ # staging\r\nPORT=3000\r\n"},
		{".env", "A=plain-value\nDB_PASSWORD='@'\nOTHER_SECRET=\"@\"\nEMPTY_KEY=\nHOST=db.example.test\n"},
		{".npmrc", "//registry.example.test/:_authToken=@\n"},
		{"settings.json", `{"port": 1, "auth": {"user": "somebody-long", "clientSecret": "@"}}`},
		{"database.yml", "test:\n  adapter: postgresql\n  password: @\n"},
		{"settings.ini", "[default]\nregion = eu-central-1\naws_secret_access_key = @\n"},
		{"master.key", "@\n"},
		{"dev.pem", "-----BEGIN EC PRIVATE KEY-----\n@\n-----END EC PRIVATE KEY-----\n"},
	} {
		content := strings.ReplaceAll(c.content, "@", key)
		if got, want := mask.New(mask.InFile(c.name, content)...).Text(content), strings.ReplaceAll(c.content, "@", mask.Marker); got != want {
			t.Errorf("%s shows as\n%s\nwant\n%s", c.name, got, want)
		}
	}
}

func BenchmarkStream(b *testing.B) {
	part := bytes.Repeat([]byte("--- PASS: TestSomething (0.01s)\n"), 1024)
	s := mask.Stream{Masker: mask.New(key, strings.ToLower(key), strings.ToUpper(key))}
	b.SetBytes(int64(len(part)))
	for b.Loop() {
		s.Feed(part)
	}
}
