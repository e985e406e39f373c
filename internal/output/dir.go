package output

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	currentLink   = "..data"
	versionPrefix = "..depbroker-"
)

// Dir makes dir hold one file for each key, laid out as the kubelet mounts a
// Secret: each is a link through ..data, which one rename points at a new
// folder. So an address and its CA change together. Keys that an earlier call
// wrote and that are gone are removed; other files are left alone.
func Dir(dir string, files map[string]string) error {
	if err := checkKeys(files); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	previous, _ := root.Readlink(currentLink) // there is none the first time
	version := versionPrefix + rand.Text()
	if err := publish(root, version, files); err != nil {
		return errors.Join(err, root.RemoveAll(version))
	}
	if err := unlinkOthers(root, files); err != nil {
		return err
	}
	if strings.HasPrefix(previous, versionPrefix) && previous == filepath.Base(previous) {
		return root.RemoveAll(previous)
	}
	return nil
}

// publish switches to the new version last, so a failure leaves the old one.
func publish(root *os.Root, version string, files map[string]string) error {
	if err := root.Mkdir(version, 0o755); err != nil {
		return err
	}
	for key, value := range files {
		// An init container and the app beside it often run as different users.
		if err := root.WriteFile(filepath.Join(version, key), []byte(value), 0o644); err != nil {
			return err
		}
	}
	for key := range files {
		if !isKeyLink(root, key) {
			if err := relink(root, filepath.Join(currentLink, key), key); err != nil {
				return err
			}
		}
	}
	return relink(root, version, currentLink)
}

// relink points name at target, with no moment at which name is absent.
func relink(root *os.Root, target, name string) error {
	temporary := versionPrefix + rand.Text()
	if err := root.Symlink(target, temporary); err != nil {
		return err
	}
	if err := root.Rename(temporary, name); err != nil {
		return errors.Join(err, root.Remove(temporary))
	}
	return nil
}

func unlinkOthers(root *os.Root, files map[string]string) error {
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, current := files[entry.Name()]; !current && isKeyLink(root, entry.Name()) {
			if err := root.Remove(entry.Name()); err != nil {
				return err
			}
		}
	}
	return nil
}

func isKeyLink(root *os.Root, name string) bool {
	target, err := root.Readlink(name)
	return err == nil && target == filepath.Join(currentLink, name)
}
