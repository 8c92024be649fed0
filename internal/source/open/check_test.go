package open_test

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/tasklog-dev/tasklog"
	"github.com/tasklog-dev/tasklog/internal/source/open"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

const (
	head = `{"tasklog":1,"source":"etl","session":"s"`
	// full has every field of the format.
	full = head + `,"id":"e1","time":"2026-01-02T03:04:05Z","task":"t","status":"running","title":"T","kind":"shell","parent":"p",` +
		`"activity":"a","command":"c","prompt":"p","model":"m","summary":"s","error":"e","exit_code":-1,"background":false,` +
		`"usage":{"tokens":1,"tool_uses":2,"duration_ms":3},"spent":{"input":1,"output":2,"cache_read":3,"cache_write":4},` +
		`"live":["t"],"close":true,"lost_after_ms":1000,` +
		`"workflow":{"name":"w","phases":[{"index":1,"title":"P"}],"agents":[{"index":1,"phase":1,"label":"l","model":"m",` +
		`"state":"done","attempt":1,"tokens":1,"tool_calls":1,"duration_ms":1,"queued_at":"2026-01-02T03:04:05Z",` +
		`"started_at":"2026-01-02T03:04:05Z","last_tool":"t","prompt_preview":"p","result_preview":"r","error":"e","cached":true}]}}`
)

func compileSchema(t testing.TB) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(open.Schema))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("frame.schema.json", document); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("frame.schema.json")
}

// expectSameVerdict fails the test unless the schema and Check agree on a frame, and returns the error of Check.
func expectSameVerdict(t *testing.T, schema *jsonschema.Schema, frame string) error {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(frame))
	if err != nil {
		t.Fatalf("%.300s: %v", frame, err)
	}
	schemaErr := schema.Validate(value)
	checkErr := open.Check(wire.Split([]byte(frame)))
	if (schemaErr == nil) != (checkErr == nil) {
		t.Errorf("%.900s\nthe schema says %.300v\nCheck says %v", frame, schemaErr, checkErr)
	}
	return checkErr
}

// variants returns JSON text with each of its values in turn replaced, by the path of that value.
// An empty replacement removes a member.
func variants(path, text, replacement string) map[string]string {
	found := map[string]string{}
	if path != "" {
		found[path] = replacement
	}
	if element, isArray := strings.CutPrefix(text, "["); isArray {
		for inner, variant := range variants(path+"[0]", strings.TrimSuffix(element, "]"), replacement) {
			found[inner] = "[" + variant + "]"
		}
	}
	object := wire.Split([]byte(text))
	for _, member := range object {
		for inner, variant := range variants(strings.TrimPrefix(path+"."+member.Name, "."), member.JSON, replacement) {
			found[inner] = object.With(member.Name, variant).JSON()
			if variant == "" {
				found[inner] = object.Without(member.Name).JSON()
			}
		}
	}
	return found
}

// pathsOfSchema lists the path of each value that a schema describes.
func pathsOfSchema(path string, schema gjson.Result) (paths []string) {
	if path != "" {
		paths = append(paths, path)
	}
	if items := schema.Get("items"); items.Exists() {
		paths = append(paths, pathsOfSchema(path+"[0]", items)...)
	}
	for name, property := range schema.Get("properties").ForEach {
		paths = append(paths, pathsOfSchema(strings.TrimPrefix(path+"."+name.Str, "."), property)...)
	}
	return paths
}

func quoteAll[Word ~string](words []Word) (quoted []string) {
	for _, word := range words {
		quoted = append(quoted, wire.Quote(string(word)))
	}
	return quoted
}

func TestTheSchemaAndCheckAgreeOnEveryValueAtEveryPlace(t *testing.T) {
	schema := compileSchema(t)
	if err := expectSameVerdict(t, schema, full); err != nil {
		t.Fatal(err)
	}
	described := slices.Sorted(slices.Values(pathsOfSchema("", gjson.ParseBytes(open.Schema))))
	if tried := slices.Sorted(maps.Keys(variants("", full, "null"))); !slices.Equal(tried, described) {
		t.Fatalf("the full frame has %q, and the schema %q", tried, described)
	}

	values := strings.Fields(`null true false 0 1 1.0 1e0 -1 2 1.5 999 1000 2592000000 2592000001 9007199254740991 9007199254740992
		-9007199254740992 1e400 "" "1" "x" "é" "a-1" "-a" "Running" "a\n" "\u0000" "\u007f" "\u0085" "\u0020" [] [1] [null] ["a"] [[]] [{}] {}
		{"index":0} [{"index":0}] "queued" "done" "codex" "2026-01-02" "2026-01-02T03:04:05" "2026-01-02t03:04:05.123456789012z"
		"2026-01-02T03:04:05+05:30" "2026-02-30T03:04:05Z" "2026-01-02T3:04:05Z" "2026-01-02T24:04:05Z" "2026-01-02T03:04:05,1Z"
		"2016-12-31T23:59:60Z" "2026-01-02T03:04:05+24:00" "0001-01-01T00:00:00Z"`)
	values = append(values, "")
	for _, length := range []int{32, 33, 256, 257} {
		values = append(values, wire.Quote(strings.Repeat("a", length)))
	}
	values = slices.Concat(values, quoteAll(tasklog.Statuses()), quoteAll(tasklog.Kinds()), quoteAll(tasklog.Sources()))
	for _, value := range values {
		for path, frame := range variants("", full, value) {
			if err := expectSameVerdict(t, schema, frame); err != nil && !strings.HasPrefix(err.Error(), path) {
				t.Errorf("%s of %s is refused under another name: %v", path, value, err)
			}
		}
	}
	// Each field alone shows whether it needs a task.
	for _, member := range wire.Split([]byte(full)) {
		_ = expectSameVerdict(t, schema, wire.Split([]byte(head+"}")).With(member.Name, member.JSON).JSON())
	}
	for _, count := range []int{10_000, 10_001} {
		err := expectSameVerdict(t, schema, head+`,"live":["a"`+strings.Repeat(`,"a"`, count-1)+`]}`)
		if (err == nil) != (count == 10_000) {
			t.Errorf("%d live tasks: %v", count, err)
		}
	}
}

func TestCheckNamesTheField(t *testing.T) {
	for frame, want := range map[string]string{
		head + `}`: "",
		head + `,"task":"t","exit_code":null,"extra":{"status":7}}`:  "",
		`{"source":"etl","session":"s"}`:                             "tasklog is required",
		`{"tasklog":2,"source":"etl","session":"s"}`:                 "tasklog must be the number 1",
		`{"tasklog":1,"source":"exec","session":"s"}`:                "source must be a name of your own",
		head + `,"status":"failed"}`:                                 "task is required with status",
		head + `,"task":"t","status":"done"}`:                        "status must be one of pending, running,",
		head + `,"task":"t","usage":{"tokens":"5"}}`:                 "usage.tokens must be an integer",
		head + `,"task":"t","workflow":{"agents":[{"index":1},{}]}}`: "workflow.agents[1].index is required",
		// A schema cannot say these two.
		head + `,"task":"t","task":"u"}`:                     "task is given twice",
		head + `,"task":"` + strings.Repeat("é", 129) + `"}`: "task must be at most 256 bytes",
	} {
		err := open.Check(wire.Split([]byte(frame)))
		if (err == nil) != (want == "") || (err != nil && !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", frame, err, want)
		}
	}
}

// FuzzFrame checks that any object can be checked and read, and that the schema accepts what Check does.
func FuzzFrame(f *testing.F) {
	f.Add(full)
	f.Add(head + `,"task":" ","live":[" "],"time":"2026-01-02t03:04:05z"}`)
	schema := compileSchema(f)
	f.Fuzz(func(t *testing.T, text string) {
		frame, err := wire.Parse([]byte(text))
		if err != nil {
			return
		}
		facts := open.Dialect.Read(nil, "t", frame)
		selection := open.Select(frame)
		if selection.Refusal != nil {
			return
		}
		if facts.Unreadable || selection.Session == "" || len(selection.Keep) != 1 || facts.Open.Source != selection.Source {
			t.Errorf("a valid frame gives %+v and %+v", selection, facts)
		}
		if jsontext.Value(text).IsValid() {
			_ = expectSameVerdict(t, schema, text)
		}
	})
}
