package detect

import (
	"io/fs"

	"github.com/felloe-hq/felloe/internal/lazy"
)

// workflows holds the files that say what a project's CI runs, without their comments.
type workflows []struct{ path, text string }

var yamlComment = lazy.Compile(`(?m)(^|\s)#.*`)

func readWorkflows(top *folder) (all workflows) {
	for _, pattern := range []string{
		".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".forgejo/workflows/*.y*ml", ".gitlab-ci.yml", ".circleci/config.yml",
		"azure-pipelines.yml", "bitbucket-pipelines.yml", ".travis.yml", ".pre-commit-config.yaml",
	} {
		files, _ := fs.Glob(top.root, pattern)
		for _, file := range files {
			all = append(all, struct{ path, text string }{file, yamlComment.ReplaceAllString(top.read(file), "")})
		}
	}
	return all
}

// find returns the first match of a pattern and its file, or nothing.
func (all workflows) find(pattern *lazy.Regexp) (file, match string) {
	for _, workflow := range all {
		if match := pattern.FindString(workflow.text); match != "" {
			return workflow.path, match
		}
	}
	return "", ""
}
