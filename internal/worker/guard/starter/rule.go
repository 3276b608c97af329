// Package starter makes the guard's mounts, in a new copy of this program, and then becomes the job's program.
//
// Go initialises a package as soon as its imports are ready, so this one has few. Importing
// regexp or path/filepath would make every job wait for the start-up of the rest of Felloe.
package starter

// Name is the name under which this program is only the starter.
const Name = "felloe-guard"

// Access is what a program may do with a file, or with a folder and all in it.
type Access byte

// The values are letters, since they travel on a command line.
const (
	Hidden   Access = 'h'
	ReadOnly Access = 'r'
	// Shadowed is ReadOnly, with the files of the program's current folder in place of those of the same name.
	Shadowed Access = 's'
	// Open is whatever the user may do.
	Open Access = 'o'
)

// Rule gives an absolute path its access.
type Rule struct {
	Path   string
	Access Access
	// From, if set, is another file to show at Path.
	From string
}
