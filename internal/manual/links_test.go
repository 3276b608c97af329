package manual_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

func TestEveryLinkResolves(t *testing.T) {
	root := os.DirFS(repository)
	pages, err := fs.Glob(root, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	for _, fault := range brokenLinks(root, append(pages, "README.md", "CONTRIBUTING.md", "CHANGELOG.md")) {
		t.Error(fault)
	}
}

func TestABrokenLinkWouldBeNoticed(t *testing.T) {
	root := fstest.MapFS{
		"README.md": {Data: []byte("# Top\n\n## `hub run [PLAN]`, again\n\n## Top\n\n```\n# Comment\n```\n")},
		"docs/a.md": {Data: []byte("# A\n\n[1](../README.md#hub-run-plan-again) [2](../README.md#top-1) [3](#a) [4](https://example.com/x) [5](../docs/) `[6](code.md)`\n\n" +
			"| x |\n|---|\n| [7](gone.md) |\n\n![8](gone.png) [9](../README.md#comment) [10](#top)\n")},
	}
	want := []string{"docs/a.md: gone.md: no such file", "docs/a.md: gone.png: no such file", "docs/a.md: ../README.md#comment: no such heading", "docs/a.md: #top: no such heading"}
	if got := brokenLinks(root, []string{"docs/a.md"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func brokenLinks(root fs.FS, pages []string) (faults []string) {
	outlines := map[string]outline{}
	read := func(name string) outline {
		if _, known := outlines[name]; !known {
			source, err := fs.ReadFile(root, name)
			if err != nil {
				faults = append(faults, err.Error())
			}
			outlines[name] = outlineOf(source)
		}
		return outlines[name]
	}
	for _, page := range pages {
		for _, link := range read(page).links {
			to, err := url.Parse(link)
			if err != nil {
				faults = append(faults, fmt.Sprintf("%s: %v", page, err))
			}
			if err != nil || to.Scheme != "" {
				continue
			}
			target := page
			if to.Path != "" {
				target = path.Join(path.Dir(page), to.Path)
			}
			if _, err := fs.Stat(root, target); err != nil {
				faults = append(faults, fmt.Sprintf("%s: %s: no such file", page, link))
			} else if to.Fragment != "" && path.Ext(target) == ".md" && !read(target).anchors[to.Fragment] {
				faults = append(faults, fmt.Sprintf("%s: %s: no such heading", page, link))
			}
		}
	}
	return faults
}

// outline is where a page leads, and where in it a link may lead.
type outline struct {
	links   []string
	anchors map[string]bool
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)

func outlineOf(source []byte) outline {
	o := outline{anchors: map[string]bool{}}
	visit(goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source)), func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Link:
			o.links = append(o.links, string(node.Destination))
		case *ast.Image:
			o.links = append(o.links, string(node.Destination))
		case *ast.Heading:
			// GitHub's rule, which is not goldmark's.
			name := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(wordsOf(node, source)), ""), " ", "-")
			anchor := name
			for n := 1; o.anchors[anchor]; n++ {
				anchor = fmt.Sprintf("%s-%d", name, n)
			}
			o.anchors[anchor] = true
		}
	})
	return o
}

func wordsOf(heading ast.Node, source []byte) (words string) {
	visit(heading, func(node ast.Node) {
		if piece, isText := node.(*ast.Text); isText {
			words += string(piece.Value(source))
		}
	})
	return words
}

func visit(node ast.Node, each func(ast.Node)) {
	each(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, each)
	}
}
