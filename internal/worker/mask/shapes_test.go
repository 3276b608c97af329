package mask_test

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
	"github.com/felloe-hq/felloe/internal/expect"
	"github.com/felloe-hq/felloe/internal/worker/mask"
)

const (
	digits       = "0123456789"
	capitals     = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters      = capitals + "abcdefghijklmnopqrstuvwxyz"
	alphanumeric = letters + digits
	hex          = digits + "abcdef"
)

// mint makes up keys, so that none stands in this file.
type mint struct{ *rand.Rand }

func newMint(seed uint64) mint { return mint{rand.New(rand.NewPCG(seed, 0))} }

func (m mint) of(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[m.IntN(len(alphabet))]
	}
	return string(text)
}

func (m mint) keys() []string {
	return []string{
		"ghp_" + m.of(alphanumeric, 36), "ghp_" + m.of(alphanumeric, 30), "github_pat_" + m.of(alphanumeric, 82), "glpat-" + m.of(alphanumeric, 26),
		"AKIA" + m.of(capitals+"234567", 16), "AIza" + m.of(alphanumeric, 35), "sk_live_" + m.of(alphanumeric, 24),
		"sk-ant-oat01-" + m.of(alphanumeric+"_-", 93) + "AA", "xoxb-" + m.of(digits, 12) + "-" + m.of(digits, 12) + "-" + m.of(alphanumeric, 24),
		"npm_" + m.of(alphanumeric, 36), "hf_" + m.of(letters, 34), "dop_v1_" + m.of(hex, 64), "shpat_" + m.of(hex, 32),
		"SG." + m.of(alphanumeric, 22) + "." + m.of(alphanumeric, 43), "hvs." + m.of(alphanumeric, 95), "pypi-AgEIcHlwaS5vcmc" + m.of(alphanumeric, 150),
		"eyJ" + m.of(alphanumeric, 30) + ".eyJ" + m.of(alphanumeric, 2000) + "." + m.of(alphanumeric, 43),
		"https://hooks.slack.com/services/T" + m.of(capitals+digits, 10) + "/B" + m.of(capitals+digits, 10) + "/" + m.of(alphanumeric, 24),
	}
}

func (m mint) privateKey() (begin string, lines []string, end string) {
	const kind = " RSA PRIVATE " + "KEY-----"
	for range 25 {
		lines = append(lines, m.of(alphanumeric+"+/", 64))
	}
	return "-----BEGIN" + kind, append(lines, m.of(alphanumeric, 22)+"=="), "-----END" + kind
}

func found(d mask.Detector, text string) []string {
	return expect.Must(d.Find(strings.NewReader(text)))
}

// hidden masks a text whole, and in parts of some size.
func hidden(t *testing.T, text string, size int) string {
	t.Helper()
	s, whole := mask.Stream{Masker: mask.New()}, mask.New().Text(text)
	var got []byte
	for part := range slices.Chunk([]byte(text), size) {
		got = append(got, s.Feed(part)...)
	}
	if got = append(got, s.Flush()...); string(got) != whole {
		t.Errorf("in parts %.500q, but whole %.500q", got, whole)
	}
	return whole
}

func TestAKeyOfAWellKnownShapeIsHiddenAndFoundWhereverItStands(t *testing.T) {
	for seed := range uint64(10) {
		for _, key := range newMint(seed).keys() {
			for _, place := range []string{"@", "refused @.\n", "(@), and", `KEY = "@"`, `{"out":"one\n@\n"}`, "\x1b[31m@\x1b[0m", "10%\r@\r", "?key=@&page=2"} {
				text := strings.Replace(place, "@", key, 1)
				if got := hidden(t, text, 1+int(seed)); strings.TrimSuffix(got, ".\n") != strings.TrimSuffix(strings.Replace(place, "@", mask.Marker, 1), ".\n") {
					t.Errorf("%.200q shows as %.200q", text, got)
				}
				if !slices.Contains(found(mask.Detector{}, text), key) {
					t.Errorf("nothing is found in %.200q", text)
				}
			}
		}
	}
}

func TestAKeyWithNoShapeOfItsOwnIsKnownByWhatIsAroundIt(t *testing.T) {
	m := newMint(1)
	for place, key := range map[string]string{
		"aws_secret_access_key = @\n":                  m.of(alphanumeric+"/+", 40),
		`DATADOG_API_KEY: "@"`:                         m.of(hex, 40),
		"postgres://app:@" + "@db.shop.test/app":       m.of(alphanumeric, 20),
		"felloe:hub.test:1/" + m.of(hex, 64) + "/@ ok": m.of(capitals+"234567", 26),
	} {
		text := strings.Replace(place, "@", key, 1)
		expect.Equal(t, hidden(t, text, 3), strings.Replace(place, "@", mask.Marker, 1))
		expect.Equal(t, found(mask.Detector{}, text), []string{key})
	}
	header := "Authorization: Bearer " + m.of(alphanumeric, 30)
	expect.Equal(t, hidden(t, header, 3), "Authorization: Bearer [hidden]")
	expect.Equal(t, len(found(mask.Detector{}, header)), 0)
}

func TestAPrivateKeyIsHiddenAndFoundHoweverItIsWritten(t *testing.T) {
	begin, lines, end := newMint(2).privateKey()
	for _, between := range []string{"\n", "\r\n", `\n`, " ", "\\n\" +\n\t\t\"", "\n    12\t", "\nconfig/keys/server.pem:"} {
		write := func(body ...string) string {
			return "key: " + begin + between + strings.Join(body, between) + between + end + "\nafterwards\n"
		}
		expect.Equal(t, hidden(t, write(lines...), 7), write(slices.Repeat([]string{mask.Marker}, len(lines))...))
		expect.Equal(t, found(mask.Detector{}, write(lines...)), slices.Sorted(slices.Values(lines)))
	}
	expect.Equal(t, hidden(t, begin+"\n"+lines[0]+"\nPASS\n", 5), begin+"\n[hidden]\nPASS\n")
	expect.Equal(t, len(found(mask.Detector{}, begin+"\n"+lines[0]+"...\n"+end)), 0)
}

func TestAKeyIsSeenAtEveryEdgeOfAHugeLine(t *testing.T) {
	key := newMint(3).keys()[0]
	line := strings.Repeat("filler, and "+key+" ", 5000)
	expect.Equal(t, strings.Count(hidden(t, line, 1000), "and [hidden] "), 5000)
	for _, edge := range []int{4 << 20, 4<<20 - 16<<10, 4<<20 - 32<<10} {
		expect.Equal(t, found(mask.Detector{}, strings.Repeat(" ", edge-25)+key+strings.Repeat(" ", 64<<10)), []string{key})
	}
}

func TestPlaceholdersAndHonestCodeAreLeftAlone(t *testing.T) {
	m := newMint(4)
	begin, _, end := m.privateKey()
	for _, text := range []string{
		"ghp_" + strings.Repeat("x", 36), "ghp_" + strings.Repeat("0", 36), "sk_live_" + strings.Repeat("X", 24), "sk-ant-api03-" + "YOUR_API_KEY_GOES_HERE_PLEASE",
		"AKIA" + strings.Repeat("X", 16), "AKIA" + "IOSFODNN7EXAMPLE", "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
		"sk_test_" + "4eC39HqLyjWDarjtT1zdp7dc", "sk_test_" + "FakeKeyForUnitTests123", "xoxb-" + "0000000000-0000000000-your-bot-token-here",
		"https://hooks.slack.com/services/" + "T00000000/B00000000/" + strings.Repeat("X", 24),
		"sk-ecdsa-sha2-nistp256-cert-v01@openssh.com", "npm_package_devDependencies_typescript", "return s.CreateOAuth2ClientRequest\n", "hf_hub_download_with_retries2",
		"sourcegraph at " + m.of(hex, 40), "sentry_release = " + m.of(hex, 64), "api_key = " + m.of(hex, 32), "discord_client_id: " + m.of(digits, 18),
		"postgres://app:" + m.of(alphanumeric, 20) + "@localhost/app", "https://user:${REGISTRY_PASSWORD}@registry.shop.test", "redis://default:your-password-here@cache.shop.test",
		`if strings.HasPrefix(text, "` + begin + `") { // since ` + m.of(hex, 40), begin + "\n" + strings.Repeat("x", 64) + "\n" + end,
		"iVBOR" + m.of(alphanumeric, 40) + "/AKIA" + m.of(capitals+"234567", 16) + "+" + m.of(alphanumeric, 9),
	} {
		expect.Equal(t, hidden(t, text, 4), text)
		expect.Equal(t, found(mask.Detector{}, text), nil)
	}
	for _, text := range []string{"ghp_" + digits + strings.ToLower(capitals), "sk-" + strings.Repeat("1234567890abcdef", 2), "ghp_" + strings.Repeat("aB3", 12)} {
		expect.Equal(t, found(mask.Detector{}, text), nil)
	}
}

func TestAKnownValueIsFoundUnlessItIsOrdinary(t *testing.T) {
	for value, want := range map[string]bool{
		key: true, "hunter2hunter2": true, "s3cr3t!pw": true, "correct-horse-battery-staple": true, "test-" + key: true, "https://hooks.test/T0/B0/XyZ": true,
		"testpassword": false, "Password123!": false, "postgres123": false, "my_app_dev_password": false, "your-api-key-here": false, "created_at": false,
		"change-me-in-production": false, "sk_test_" + strings.Repeat("x", 24): false, "https://login.shop.test/oauth2": false,
	} {
		if got := len(found(mask.NewDetector(value), "a "+value+" b")) > 0; got != want {
			t.Errorf("%s is found: %v", value, got)
		}
	}
	d := mask.NewDetector("{\n\"type\": \"service_account\",\n" + key + "\n}")
	expect.Equal(t, found(d, `"type": "service_account",`+key[:20]), nil)
}

func TestAKnownValueIsSeenInBase64(t *testing.T) {
	secret := newMint(7).of(alphanumeric, 22)
	m := mask.New(secret)
	for _, user := range []string{"", "a:", "bob:"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(user + secret + "\n"))
		if shown := m.Text(encoded); len(shown) > 4*len(user)/3+len(mask.Marker)+6 || len(found(m.Detector, encoded)) != 1 {
			t.Errorf("%s shows as %s, or is not found", encoded, shown)
		}
	}
}

func TestAResultHidesAnyPartOfACredentialThatWasPrinted(t *testing.T) {
	begin, lines, end := newMint(8).privateKey()
	token, m := newMint(8).keys()[0], mask.New()
	s := mask.Stream{Masker: m}
	s.Feed([]byte(token + "\n" + begin + "\n" + strings.Join(lines, "\n") + "\n" + end + "\n"))
	tail := &pb.CheckResult{Detail: token[9:], Output: lines[9][30:] + "\n" + lines[10]}
	m.Message(tail)
	expect.Equal(t, []string{tail.GetDetail(), tail.GetOutput()}, []string{"[hidden]", "[hidden]\n[hidden]"})
}

func TestARecalledSecretIsHiddenAndFound(t *testing.T) {
	m := mask.New()
	m.Recall(mask.New(key).Detector.Traces)
	expect.Equal(t, m.Text("a "+key), "a [hidden]")
	expect.Equal(t, found(m.Detector, "a "+key), []string{key})
}

func TestACommandThatIsToRunAgainKeepsItsTestKey(t *testing.T) {
	command := "KEY=sk_test_" + newMint(5).of(alphanumeric, 24) + " npm test"
	run := &pb.CheckRun{Results: []*pb.CheckResult{{Name: command}}, Detected: &pb.Detected{Setup: command}}
	mask.New().Message(run)
	expect.Equal(t, []string{run.GetResults()[0].GetName(), run.GetDetected().GetSetup()}, []string{"KEY=[hidden] npm test", command})
}

func BenchmarkFindInEncodedData(b *testing.B) {
	data := []byte(base64.StdEncoding.EncodeToString([]byte(newMint(6).of(alphanumeric, 3<<20))))
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		expect.Must(mask.Detector{}.Find(bytes.NewReader(data)))
	}
}
