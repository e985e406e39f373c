package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/depbroker/depbroker/bindings"
	"github.com/depbroker/depbroker/internal/cdappconfig"
	"github.com/depbroker/depbroker/internal/cli/credentials"
	"github.com/depbroker/depbroker/internal/source/files"
)

// A mergeFlag names the file that has the rest of an app's cdappconfig.json.
type mergeFlag struct {
	path    string
	last    cdappconfig.Base
	private credentials.Private // who may read last
}

func addMergeFlag(cmd *cobra.Command) *mergeFlag {
	m := &mergeFlag{}
	cmd.Flags().StringVar(&m.path, "merge", "", "put the bundle's endpoints into a copy of this cdappconfig.json `file`, which keeps its database, kafka and other fields")
	return m
}

// read returns the file as it is now, or nil without the flag. A pipe is read once.
func (m *mergeFlag) read() (cdappconfig.Base, error) {
	if m.path == "" || m.last != nil && files.IsPipe(m.path) {
		return m.last, nil
	}
	text, info, err := readAndStat(m.path)
	if err != nil {
		return nil, fmt.Errorf("--merge: %w", err)
	}
	m.private = credentials.Like(info, cdappconfig.Key)
	if m.last, err = cdappconfig.Parse(text); err != nil {
		return nil, fmt.Errorf("--merge: %s is %w", m.path, err)
	}
	return m.last, nil
}

// readAndStat opens the file once, so that the text and the mode are of the same one.
func readAndStat(path string) ([]byte, fs.FileInfo, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	text, err := io.ReadAll(file)
	return text, info, err
}

// isIn reports whether writing a bundle to dir would replace the file.
func (m *mergeFlag) isIn(dir string) bool {
	input, inputErr := os.Stat(m.path)
	output, outputErr := os.Stat(filepath.Join(dir, cdappconfig.Key))
	return dir != "" && inputErr == nil && outputErr == nil && os.SameFile(input, output)
}

// apply merges a bundle's credentials, and also returns them as one file for each key.
func (m *mergeFlag) apply(bundle json.RawMessage) (_ json.RawMessage, byKey map[string]string, err error) {
	base, err := m.read()
	if err == nil {
		bundle, err = base.Credentials(bundle)
	}
	if err == nil {
		byKey, err = bindings.Files(bundle)
	}
	return bundle, byKey, err
}
