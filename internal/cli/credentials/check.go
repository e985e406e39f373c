package credentials

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// CheckDir says why dir does not hold a whole binding, as WriteDir writes it.
func CheckDir(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	// Each key has a file and a link to it. If only one of the two exists, the other was
	// deleted.
	files, err := fs.ReadDir(root.FS(), currentLink)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(files) == 0 {
		return fmt.Errorf("%s holds no binding", dir)
	} else if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	keys := map[string]string{}
	for _, file := range files {
		if !isKeyLink(root, file.Name()) {
			return fmt.Errorf("%s: the key %s is missing, or was replaced", dir, file.Name())
		}
		if _, err := root.ReadFile(file.Name()); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		keys[file.Name()] = ""
	}
	dangling, err := droppedKeys(root, keys)
	if len(dangling) > 0 {
		return fmt.Errorf("%s: the key %s links to a file that is missing", dir, dangling[0])
	}
	return err
}
