package agent

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/felloe-hq/felloe/internal/vocab"
	"github.com/felloe-hq/felloe/internal/worker/mask"
)

// setup is what follows from how the user has set a program up. It comes from the user's own
// files and variables, never from a repository, which could otherwise ask for any secret.
type setup struct {
	// pass holds patterns of the worker's variables that it needs, beside the preset's.
	pass []string
	// keys name variables that it needs and that hold a key, whatever they are called.
	keys []string
	// env holds variables from a file that the program does not always read by itself.
	env []string
	// ownModel says which tiers are left to a model that the user has chosen.
	ownModel map[vocab.Tier]bool
	// login replaces the preset's advice.
	login string
	// unsandboxed says that the user has turned the program's own sandbox off.
	unsandboxed bool
}

// setup is read anew each time, since people mend these files while a run waits.
// One that cannot be read adds nothing: the program says what is wrong with it.
func (d driven) setup() setup {
	if d.readSetup == nil {
		return setup{}
	}
	return d.readSetup(d)
}

func (d driven) Secrets() (secrets []string) {
	own := d.setup()
	for _, name := range own.keys {
		secrets = append(secrets, mask.InSetting("API_KEY", d.getenv(name))...)
	}
	return append(secrets, mask.InEnviron(own.env)...)
}

// getenv looks a variable up as the agent would see it, were it passed.
func (d driven) getenv(name string) string {
	for _, variable := range d.env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return os.Getenv(name)
}

// folder returns the one that a variable names, or else the usual one under HOME.
func (d driven) folder(variable, usual string) string {
	if folder := d.getenv(variable); folder != "" {
		return folder
	}
	return filepath.Join(d.getenv("HOME"), usual)
}

// contentOf is empty for a file that cannot be read. A relative path would depend on where the worker was started.
func contentOf(path string) []byte {
	if !filepath.IsAbs(path) {
		return nil
	}
	data, _ := os.ReadFile(path)
	return data
}

// The variables by which each cloud's own libraries find credentials.
const (
	awsVariables    = "AWS_*"
	azureVariables  = "AZURE_* IDENTITY_ENDPOINT IDENTITY_HEADER MSI_ENDPOINT MSI_SECRET"
	googleVariables = "CLOUD_ML_REGION VERTEX_* CLOUDSDK_CONFIG GCLOUD_PROJECT GOOGLE_CLOUD_* GOOGLE_VERTEX_* GOOGLE_APPLICATION_CREDENTIALS"
)
