// Package durable makes files that are whole, or absent, after a crash.
package durable

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Create makes path, with mode 0600, from what fill writes to the file that it
// is given. If path exists, it is kept, and the error is fs.ErrExist.
func Create(path string, fill func(*os.File) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(fill(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces what another process just made.
	if err := os.Link(f.Name(), path); err != nil {
		if _, statErr := os.Lstat(path); statErr == nil {
			return err
		}
		// Some network file systems have no links.
		if err := os.Rename(f.Name(), path); err != nil {
			return err
		}
	}
	return syncDir(dir)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // cannot open a folder for syncing
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
