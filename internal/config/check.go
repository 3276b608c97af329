package config

import (
	"net/url"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// check reads a command, {run: COMMAND} or {http: {...}}.
func check(v value) (*pb.Check, error) {
	if v.node.Kind != yaml.MappingNode {
		command, err := v.word()
		return &pb.Check{Action: &pb.Check_Command{Command: command}}, err
	}
	if len(v.node.Content) > 0 && strings.Contains(v.node.Content[0].Value, " ") {
		return nil, v.errorf(`has a command with ": " in it, which YAML reads as a key; put the command in quotes`)
	}
	var command string
	var call *pb.HttpCall
	err := v.fields([]key{{"run", into(&command, value.word)}, {"http", into(&call, httpCall)}})
	switch {
	case err != nil:
		return nil, err
	case (command == "") == (call == nil):
		return nil, v.errorf("needs either run or http in each entry")
	case call != nil:
		return &pb.Check{Action: &pb.Check_Http{Http: call}}, nil
	}
	return &pb.Check{Action: &pb.Check_Command{Command: command}}, nil
}

func httpCall(v value) (*pb.HttpCall, error) {
	call := &pb.HttpCall{}
	err := v.fields([]key{
		{"method", into(&call.Method, method)},
		{"url", into(&call.Url, address)},
		{"headers", into(&call.Headers, headers)},
		{"body", into(&call.Body, value.text)},
		{"status", into(&call.Status, func(v value) (int32, error) { return v.number(100, 599) })},
		{"timeout", into(&call.Timeout, value.duration)},
	})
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
