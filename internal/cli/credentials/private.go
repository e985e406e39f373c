package credentials

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// An init container and the app beside it often run as different users.
const publicMode fs.FileMode = 0o644

// Private says who may read the file of one key. With the zero value, all may read every file.
type Private struct {
	Key   string
	mode  fs.FileMode
	group int
}

// Like keeps a key's file from those who can't read the file that it was made of.
func Like(input fs.FileInfo, key string) Private {
	return Private{key, input.Mode()&publicMode | 0o600, groupOf(input)}
}

// suffix ends the name of a version's folder. The file's own mode can't tell whether it
// needs writing again, since the umask and the file system have a say in that.
func (p Private) suffix() string {
	if p.Key == "" {
		return ""
	}
	return fmt.Sprintf("-%o-%d", p.mode, p.group)
}

func (p Private) wrote(version string) bool { return strings.HasSuffix(version, p.suffix()) }

func (p Private) writeFile(root *os.Root, version, key, value string) error {
	name := filepath.Join(version, key)
	if key != p.Key || p.mode == publicMode {
		return root.WriteFile(name, []byte(value), publicMode)
	}
	// Nobody else may open it before it has its group.
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if p.mode != 0o600 && file.Chown(-1, p.group) == nil { // a user who is not in that group keeps the file to itself
		err = file.Chmod(p.mode)
	}
	_, writeErr := file.WriteString(value)
	return errors.Join(err, writeErr, file.Close())
}
