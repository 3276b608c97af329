package worker

import (
	"context"
	"path"
	"slices"

	"github.com/felloe-hq/felloe/internal/worker/mask"
	"github.com/felloe-hq/felloe/internal/worker/workspace"
)

// maxSecretFile is the size of the largest local file that is searched for secrets. A larger one is data.
const maxSecretFile = 1 << 20

// learnSecrets has an attempt hide all that it could give away. It reads the local files anew, since people edit them.
func (w *Worker) learnSecrets(ctx context.Context, a *attempt) {
	local := w.localFiles(a.GetProject())
	extras, _ := w.extrasOf(ctx, local.From) // If they cannot be listed, the job fails before any is copied.
	// A job can read these in the checkout, even if they are not copied.
	local.Paths = slices.Concat(local.Paths, []string{".env", ".env.*", "*/.env", "*/.env.*"})
	secrets := slices.Concat(w.config.Secrets, []string{string(w.config.Hub.Token.Secret)}, secretsIn(local.With(extras, false)))
	for _, agent := range w.config.Agents {
		secrets = append(secrets, agent.Secrets()...)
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
