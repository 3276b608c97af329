package config

import (
	"cmp"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// checks refuses a name that two checks of one folder share, since reports could not tell them apart.
func checks(v value) ([]*pb.Check, error) {
	seen := map[[2]string]bool{}
	return each(v, func(v value) (*pb.Check, error) {
		c, err := check(v)
		id := [2]string{c.GetName(), c.GetDir()}
		if c.GetName() != "" && seen[id] {
			return nil, v.errorf("has the name %q twice; give each check its own", c.GetName())
		}
		seen[id] = true
		return c, err
	})
}

func checkKeys(c *pb.Check, command *string, call **pb.HttpCall) []key {
	return []key{
		{"run", into(command, wordForm), none, "A shell command, which passes with exit status 0."},
		{"http", into(call, form[*pb.HttpCall]{object(httpKeys(&pb.HttpCall{})), httpCall}), none, "An HTTP call, in place of `run`."},
		{"name", into(&c.Name, wordForm), inWords("the command or address"), "Its name in reports."},
		{"dir", into(&c.Dir, form[string]{wordForm.schema, checkDir}), inWords("this file's folder"), "Where it runs."},
		{"paths", into(&c.Paths, form[[]string]{oneOrMany(wordForm.schema), checkPaths}), none, "Run it only when these files, folders or globs change."},
		{"report", into(&c.Report, wordForm), none, "The JUnit XML that it writes, from `dir`."},
	}
}

func checkSchema() *jsonschema.Schema {
	call := given("http")
	call.Properties["dir"], call.Properties["report"] = null(), null()
	entry := object(checkKeys(&pb.Check{}, nil, nil))
	entry.OneOf = []*jsonschema.Schema{given("run"), call}
	return either(wordForm.schema, entry)
}

// check reads a command, or a mapping with run or http.
func check(v value) (*pb.Check, error) {
	c := &pb.Check{}
	var command string
	var call *pb.HttpCall
	var err error
	switch {
	case v.node.Kind != yaml.MappingNode:
		command, err = v.word()
	case len(v.node.Content) > 0 && strings.Contains(v.node.Content[0].Value, " "):
		err = v.errorf(`has a command with ": " in it, which YAML reads as a key; put the command in quotes`)
	default:
		err = v.fields(checkKeys(c, &command, &call))
	}
	switch {
	case err != nil:
		return nil, err
	case (command == "") == (call == nil):
		return nil, v.errorf("needs either run or http in each entry")
	case call != nil && c.GetDir() != "":
		return nil, v.errorf("has dir beside http, which runs in no folder; remove dir")
	case call != nil && c.GetReport() != "":
		return nil, v.errorf("has report beside http, which writes no file; remove report")
	case call != nil:
		c.Action = &pb.Check_Http{Http: call}
		return c, nil
	}
	c.Action = &pb.Check_Command{Command: command}
	if c.Dir = cmp.Or(c.GetDir(), v.dir); c.GetDir() == "." {
		c.Dir = ""
	}
	c.Report = strings.ReplaceAll(c.GetReport(), `\`, "/")
	if !fs.ValidPath(path.Join(".", c.GetDir(), c.GetReport())) || rooted.MatchString(c.GetReport()) {
		return nil, v.errorf("has the report %q, which leaves the repository; give a path from the check's folder", c.GetReport())
	}
	if !doublestar.ValidatePattern(c.GetReport()) {
		return nil, v.errorf("has the bad report %q; give a file or a pattern such as reports/*.xml", c.GetReport())
	}
	return c, nil
}

// httpToken matches a method, or the name of a header.
const httpToken = "^[A-Za-z0-9!#$%&'*+.^_`|~-]+$"

func httpKeys(call *pb.HttpCall) []key {
	addressForm := form[string]{&jsonschema.Schema{Type: "string", Pattern: `^https?://[^/ ]`}, address}
	headersForm := form[map[string]string]{mapOf(&jsonschema.Schema{Pattern: httpToken}, wordForm.schema), headers}
	return []key{
		{"method", into(&call.Method, form[string]{matching(httpToken), method}), is("GET"), "The HTTP method."},
		{"url", into(&call.Url, addressForm), required, "The address to call."},
		{"headers", into(&call.Headers, headersForm), none, "Headers to send. `${NAME}` takes a worker's variable, if `env` allows it."},
		{"body", into(&call.Body, textForm), none, "The text to send."},
		{"status", into(&call.Status, numberForm(100, 599, func(n int32) int32 { return n })), inWords("any 2xx"), "The status that passes."},
		{"timeout", into(&call.Timeout, durationForm), is("1m"), "Time limit, retries included."},
	}
}

func httpCall(v value) (*pb.HttpCall, error) {
	call := &pb.HttpCall{}
	err := v.fields(httpKeys(call))
	if err == nil && call.Url == "" {
		err = v.errorf("needs a url")
	}
	return call, err
}

func method(v value) (string, error) {
	name, err := v.word()
	// Methods and header names share one grammar.
	if err == nil && !httpguts.ValidHeaderFieldName(name) {
		err = v.errorf("must be an HTTP method such as GET, not %q", name)
	}
	return strings.ToUpper(name), err
}

func address(v value) (string, error) {
	written, err := v.word()
	if err != nil {
		return "", err
	}
	if u, err := url.Parse(written); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", v.errorf("must be an http:// or https:// address, not %q", written)
	}
	return written, nil
}

func headers(v value) (map[string]string, error) {
	all := map[string]string{}
	return all, v.pairs(func(name, content value) (err error) {
		header := name.node.Value
		if !httpguts.ValidHeaderFieldName(header) {
			return name.errorf("has %q, which is not a header name", header)
		}
		if all[header], err = content.word(); err == nil && !httpguts.ValidHeaderFieldValue(all[header]) {
			return content.errorf("must be one line of text")
		}
		return err
	})
}
