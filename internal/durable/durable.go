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
	return write(path, fill, func(from, to string) error {
		// Unlike a rename, a link never replaces what another process just made.
		err := os.Link(from, to)
		if _, statErr := os.Lstat(to); err == nil || statErr == nil {
			return err
		}
		return os.Rename(from, to) // some network file systems have no links
	})
}

// Replace is like Create, but takes the place of a file that exists.
func Replace(path string, fill func(*os.File) error) error {
	return write(path, fill, os.Rename)
}

func write(path string, fill func(*os.File) error, place func(from, to string) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(fill(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), path); err != nil {
		return err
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
