package redact

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tasklog-dev/tasklog/internal/source/frames"
	"github.com/tasklog-dev/tasklog/internal/source/registry"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

// filler is the body of the made-up secrets. They are put together at run time, so that scanners do not take
// this file for a leak.
const filler = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

var claudeStream = registry.Dialect("claude-stream")

func newRedactor(t testing.TB, config Config) *Redactor {
	t.Helper()
	r, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// redactValue returns what becomes of text as the value of a member.
func redactValue(t *testing.T, r *Redactor, member, text string) string {
	t.Helper()
	frame := []byte(wire.Object{}.With(member, wire.Quote(text)).JSON())
	out, changed := r.Frame(claudeStream, frame)
	if !json.Valid(out) || changed == bytes.Equal(out, frame) {
		t.Fatalf("%s became %s, changed %v", frame, out, changed)
	}
	return wire.Split(out).Text(member)
}

func TestTokensAreRedactedInAnyContext(t *testing.T) {
	r := newRedactor(t, Config{})
	upper := strings.ToUpper(filler)
	tokens := []string{"AKIA" + upper[:16], "eyJ" + filler + ".eyJ" + filler + "." + filler, "SG." + filler + "." + filler, "SUA" + strings.Repeat("Q7", 28)[:55]}
	for prefix := range strings.FieldsSeq("sk-ant-api03- sk-proj- sk- ghp_ ghs_ github_pat_ glpat- AIza ya29. xoxb-12- xapp-1- sk_live_ rk_test_ whsec_ npm_ pypi-Ag dckr_pat_ hf_ gsk_ xai- hvs. tskey-auth-") {
		tokens = append(tokens, prefix+filler)
	}
	for _, token := range tokens {
		for _, around := range []string{"@", "use @ now", "a\n@\n", `"@"`, "X=@;", "<result>@</result>", "\x1b[1m@\x1b[0m", `{"a":"b\n@"}`, "q%3D@", "@ @", "é@é"} {
			want := strings.ReplaceAll(around, "@", Redacted)
			if got := redactValue(t, r, "command", strings.ReplaceAll(around, "@", token)); got != want {
				t.Errorf("%s in %q became %q", token, around, got)
			}
		}
	}
}

func TestSecretsInContext(t *testing.T) {
	const begin, end = "-----BEGIN RSA PRIVATE" + " KEY-----", "-----END RSA PRIVATE" + " KEY-----"
	r := newRedactor(t, Config{
		Environ: []string{
			"DEPLOY_TOKEN=plain-words-and-more-words", `DB_PASSWORD=q"uo\te d!`, "DATABASE_URL=postgres://app:s3cr%21tpw@db/app",
			"HOME=/home/someone", "PWD=/work/place", "MAX_OUTPUT_TOKENS=128000", "SSH_AUTH_SOCK=/run/agent.sock", "GIT_AUTHOR_NAME=Some One", "TLS_KEY=" + os.TempDir() + "/../.",
		},
		Patterns: []string{`ACME-\d{4}`, `(?i)pin (\d+)`},
	})
	// What stands between « and » must go, and all else must stay.
	for _, marked := range []string{
		"psql postgres://app:«hunter2»@db:5432/app", "redis://:«p@ss:w0rd»@cache", "https://example.com:8080/a@b",
		"key:\n«" + begin + "\n" + filler + "\nAb==\n" + end + "»\ndone", "«" + begin + "\n" + filler + "»… and so on", "«" + filler + "\nAb==\n" + end + "»\nok",
		"-----BEGIN PUBLIC KEY-----\n" + filler,
		`curl -H "Authorization: Bearer «abc.def-123»" x`, "mysql -p«SECRET»", "mysqldump -u root -P3306 -p'«a b»' shop", "sh -c \"/bin/mariadb -h db \\\n  -p«x» shop\"", "sshpass -p «hunter2» ssh -p 22 me@host",
		"docker login -u me -p «hunter2» host", "redis-cli -a «hunter2» ping", "mysql -u root -p shop", `mysql -p"$PASSWORD" shop; mkdir -pv x`,
		"docker run --name mysql -p 3306:3306 mysql", "mysql --port=3306 --protocol=tcp",
		"curl -s -u me:«hunter2» x", "https://hooks.slack.com/services/«T0/B0/" + filler + "»",
		"PGPASSWORD=«hunter2» psql", `API_KEY="«two words»" x`, "x?access_token=«abcdef12»&y=1", "login --password «hunter2» --verbose",
		`{"password": "«hunter2»"}`, `{\"secret\":\"«hunter2»\"}`, "x-api-key: «abcd1234efgh»", "aws_secret_access_key = «" + filler + "»",
		"echo «plain-words-and-more-words»!", "cut short: «plain-words-and-m»…", "plain-words-and-less", `a «q"uo\te d!» b`, `{"p":"«q\"uo\\te d!»"}`, "pw «s3cr!tpw»",
		"see «ACME-1234», PIN «9876»", "/home/someone /work/place 128000 /run/agent.sock Some One " + os.TempDir() + "/../.",
		"TOKEN=$GITHUB_TOKEN", `--token "$T" --password-stdin`, "Unexpected token: identifier", "used 1200 tokens; max_tokens=128000", "the token expired",
		"task-notification-for-the-long-running-job risk-" + filler, "commit 3f786850e387550fdab836ed7e6dc881de23001b 2c73f249-abb9-40aa-8323-4b6583724980",
		`Background command "echo token=" failed with exit code 3`,
	} {
		var want strings.Builder
		for i, part := range strings.FieldsFunc("."+marked, func(c rune) bool { return c == '«' || c == '»' }) {
			want.WriteString([]string{part, Redacted}[i%2])
		}
		text := strings.NewReplacer("«", "", "»", "").Replace(marked)
		if got := redactValue(t, r, "command", text); "."+got != want.String() {
			t.Errorf("%q became %q", marked, got)
		}
	}
}

func TestMembers(t *testing.T) {
	r := newRedactor(t, Config{Patterns: []string{`\d+`, "failed"}})
	token := "ghp_" + filler
	frame := `{"task_id":"b12","uuids":["1"],"status":"failed","n":12,"a":[{"clientSecret":"x"},"7"],"` + token + `":{"v2":"ok"},"key_id":"9"}`
	want := `{"task_id":"b12","uuids":["1"],"status":"failed","n":12,"a":[{"clientSecret":"@"},"@"],"@":{"v2":"ok"},"key_id":"@"}`
	if got, _ := r.Frame(claudeStream, []byte(frame)); string(got) != strings.ReplaceAll(want, "@", Redacted) {
		t.Errorf("got %s", got)
	}
	labels := newRedactor(t, Config{}).Labels(map[string]string{"id": token, "api_key": "x", "pr": "12"})
	if labels["id"] != Redacted || labels["api_key"] != Redacted || labels["pr"] != "12" {
		t.Errorf("got %v", labels)
	}
}

func TestPreservedPhrasesSurviveAnyPattern(t *testing.T) {
	const note = "<task-notification>\n<task-id>b12</task-id>\n<status>failed</status>\n" +
		`<summary>Background command "Test" failed with exit code 3</summary>` + "\n<result>It broke.</result>\n</task-notification>"
	got := redactValue(t, newRedactor(t, Config{Patterns: []string{`(?s).+`}}), "content", note)
	if want := strings.NewReplacer(`command "Test`, Redacted, "It broke.", Redacted).Replace(note); got != want {
		t.Errorf("redacted to %q", got)
	}
	got = redactValue(t, newRedactor(t, Config{OmitContent: true}), "content", note)
	if got != strings.Replace(note, "It broke.", Omitted, 1) {
		t.Errorf("omitted to %q", got)
	}
}

func TestKeepSecretsLeavesOnlyPatterns(t *testing.T) {
	r := newRedactor(t, Config{KeepSecrets: true, Environ: []string{"TOKEN=abcdefgh"}, Patterns: []string{"mine"}})
	if got := redactValue(t, r, "password", "abcdefgh ghp_"+filler+" mine"); got != "abcdefgh ghp_"+filler+" "+Redacted {
		t.Errorf("got %q", got)
	}
}

// FuzzFrame plants secrets beside any text, in any frame.
func FuzzFrame(f *testing.F) {
	f.Add(`{"summary":"TOKEN=abcdefgh <status>x</status>","a":[{"b":"\\"},"\u001b"]}`, `password="`)
	f.Add(`{"content":[{"text":"-----BEGIN PRIVATE KEY-----\nAAAA"}],"id":"sk-ant-aaaaaaaaaaaaaaaa"}`, "http://a:")
	const token, value = "ghp_" + filler, "vaLue/of the\"variable"
	config := Config{Environ: []string{"MY_SECRET=" + value}, Patterns: []string{`x(y*)z`}}
	plain := newRedactor(f, config)
	config.OmitContent = true
	omitting := newRedactor(f, config)
	f.Fuzz(func(t *testing.T, text, beside string) {
		frame, _, err := frames.Take([]byte(text))
		if err != nil || frame[0] != '{' {
			frame = []byte("{}")
		}
		for _, r := range []*Redactor{plain, omitting} {
			out, changed := r.Frame(claudeStream, frame)
			if _, err := wire.Parse(out); err != nil || changed == bytes.Equal(out, frame) {
				t.Fatalf("%s became %s", frame, out)
			}
			if r == plain && skeleton(out) != skeleton(frame) {
				t.Fatalf("%s changed its shape to %s", frame, out)
			}
			if got := redactValue(t, r, "summary", beside+" "+token+" "+value+beside); strings.Contains(got, token) || strings.Contains(got, value) {
				t.Fatalf("a secret is left in %q", got)
			}
		}
	})
}

// skeleton returns a frame without its strings.
func skeleton(frame []byte) string {
	var out []byte
	from := 0
	for s := range stringsOf(frame) {
		out = append(out, frame[from:s.from+1]...)
		from = s.to
	}
	return string(append(out, frame[from:]...))
}

func BenchmarkCleanFrames(b *testing.B) {
	text, err := os.ReadFile("../../../examples/release-workflow.jsonl")
	if err != nil {
		b.Fatal(err)
	}
	r := newRedactor(b, Config{Environ: []string{"A_TOKEN=" + filler, "DB_PASSWORD=correct horse"}})
	var lines [][]byte
	for line := range bytes.Lines(text) {
		if bytes.Contains(line, []byte(`"subtype":"task_`)) {
			lines = append(lines, line)
		}
	}
	b.SetBytes(int64(len(bytes.Join(lines, nil))))
	for b.Loop() {
		for _, line := range lines {
			r.Frame(claudeStream, line)
		}
	}
}
