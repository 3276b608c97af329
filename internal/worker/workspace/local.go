package workspace

// LocalFiles names files of this machine, such as .env, that jobs need and that no commit may hold.
type LocalFiles struct {
	// From is the checkout that has them.
	From string
	// Paths are relative to From, and may be globs.
	Paths []string
}
