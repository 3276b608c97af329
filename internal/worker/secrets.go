package worker

import (
	"path"
	"slices"

	"github.com/felloe-hq/felloe/internal/worker/mask"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// maxSecretFile is the size of the largest local file that is searched for secrets. A larger one is data.
const maxSecretFile = 1 << 20

// learnSecrets has an attempt hide all that it could give away. It reads the local files anew, since people edit them.
func (w *Worker) learnSecrets(a *attempt) {
	secrets := slices.Concat(w.config.Secrets, []string{string(w.config.Hub.Token.Secret)})
	if w.config.LocalFiles != nil {
		secrets = append(secrets, secretsIn(w.config.LocalFiles(a.GetProject()))...)
	}
	a.masker = mask.New(secrets...)
	a.printed.Masker = a.masker
}

func secretsIn(local workspace.LocalFiles) (secrets []string) {
	for name, content := range local.Contents() {
		if len(content) <= maxSecretFile {
			secrets = append(secrets, mask.InFile(path.Base(name), string(content))...)
		}
	}
	return secrets
}
