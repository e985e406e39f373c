// Package credentials hands a binding to an app: as a folder of files, or as
// shell variables.
package credentials

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/depbroker/depbroker/internal/render"
)

const (
	currentLink   = "..data"
	versionPrefix = "..depbroker-"
)

// WriteDir makes dir hold one file for each key, laid out as the kubelet mounts a
// Secret: each is a link through ..data, which one rename points at a new
// folder. So an address and its CA change together. Keys that an earlier call
// wrote and that are gone are removed; other files are left alone.
//
// It returns the keys that changed. With none, it has touched nothing.
func WriteDir(dir string, files map[string]string, private Private) (changed []string, err error) {
	if err := render.CheckSecretKeys(files); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	dropped, err := droppedKeys(root, files)
	if err != nil {
		return nil, err
	}
	previous, _ := root.Readlink(currentLink) // there is none the first time
	for key, value := range files {
		if text, err := root.ReadFile(key); err != nil || string(text) != value || !isKeyLink(root, key) || key == private.Key && !private.wrote(previous) {
			changed = append(changed, key)
		}
	}
	if changed = append(changed, dropped...); changed == nil {
		return nil, nil
	}
	if err := replace(root, previous, files, dropped, private); err != nil {
		return nil, err
	}
	slices.Sort(changed)
	return changed, nil
}

func replace(root *os.Root, previous string, files map[string]string, dropped []string, private Private) error {
	version := versionPrefix + rand.Text() + private.suffix()
	if err := publish(root, version, files, private); err != nil {
		return errors.Join(err, root.RemoveAll(version))
	}
	for _, key := range dropped {
		if err := root.Remove(key); err != nil {
			return err
		}
	}
	if strings.HasPrefix(previous, versionPrefix) && previous == filepath.Base(previous) {
		return root.RemoveAll(previous)
	}
	return nil
}

// publish switches to the new version last, so a failure leaves the old one.
func publish(root *os.Root, version string, files map[string]string, private Private) error {
	if err := root.Mkdir(version, 0o755); err != nil {
		return err
	}
	for key, value := range files {
		if err := private.writeFile(root, version, key, value); err != nil {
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

// droppedKeys lists the keys that an earlier call wrote, and files lacks.
func droppedKeys(root *os.Root, files map[string]string) (keys []string, err error) {
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if _, current := files[entry.Name()]; !current && isKeyLink(root, entry.Name()) {
			keys = append(keys, entry.Name())
		}
	}
	return keys, err
}

func isKeyLink(root *os.Root, name string) bool {
	target, err := root.Readlink(name)
	return err == nil && target == filepath.Join(currentLink, name)
}
