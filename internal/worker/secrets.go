package worker

import (
	"io/fs"
	"os"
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

// secretsIn passes over what it cannot read, which cannot be copied either.
func secretsIn(local workspace.LocalFiles) (secrets []string) {
	root := os.DirFS(local.From)
	for _, pattern := range local.Paths {
		matches, _ := fs.Glob(root, pattern)
		for _, match := range matches {
			_ = fs.WalkDir(root, match, func(path string, _ fs.DirEntry, _ error) error {
				if info, err := fs.Stat(root, path); err == nil && info.Mode().IsRegular() && info.Size() <= maxSecretFile {
					content, _ := fs.ReadFile(root, path)
					secrets = append(secrets, mask.InFile(info.Name(), string(content))...)
				}
				return nil
			})
		}
	}
	return secrets
}
