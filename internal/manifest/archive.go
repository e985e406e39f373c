package manifest

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
)

// An Archive holds the Extracts of some files, as the store keeps them. The zero value is empty.
type Archive struct {
	// Params are those that the files use.
	Params map[string]string

	buffer bytes.Buffer
	zip    *zip.Writer
}

// Add takes one file's Extract. Writing to memory can't fail.
func (a *Archive) Add(name string, e *Extract) {
	a.begin()
	file, _ := a.zip.Create(name)
	_, _ = file.Write(e.Text)
	maps.Copy(a.Params, e.Params)
}

// Close returns the files, for Unzip.
func (a *Archive) Close() []byte {
	a.begin()
	_ = a.zip.Close()
	return bytes.Clone(a.buffer.Bytes())
}

func (a *Archive) begin() {
	if a.zip == nil {
		a.zip, a.Params = zip.NewWriter(&a.buffer), map[string]string{}
	}
}

// Unzip calls use with each file of an Archive.
func Unzip(archive []byte, use func(name string, data []byte)) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	for _, file := range files.File {
		opened, err := file.Open()
		if err != nil {
			return err
		}
		data, err := io.ReadAll(opened)
		if err != nil {
			return err
		}
		use(file.Name, data)
	}
	return nil
}
