package source

import (
	"archive/zip"
	"bytes"
	"io"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A version is the text of an object, a Source or a policy file. The store keeps
// text, since every later release can read it.
type version struct {
	// An object has its JSON.
	Object string `json:"object,omitempty"`
	Place  string `json:"place,omitempty"`
	// Files are in a zip archive, with the parameters that their Templates declare.
	Files  []byte            `json:"files,omitempty"`
	Params map[string]string `json:"params,omitempty"`

	parsed *manifest.Set
	fields int // of parsed, which is dropped while it is over a quota
}

// set returns what an object or a Source declares. It is parsed on first use.
func (v *version) set() *manifest.Set {
	if v.parsed == nil {
		v.parsed = parse(v.Place, func(set *manifest.Set) {
			set.HasNamespace = v.Object == ""
			v.readInto(set, v.Params)
		})
	}
	return v.parsed
}

func parse(place string, read func(*manifest.Set)) *manifest.Set {
	set := &manifest.Set{}
	if panicked := catch(catalog.Origin{File: place}, func() { read(set) }); panicked != nil {
		return &manifest.Set{Findings: manifest.Findings{Errors: panicked}}
	}
	return set
}

func (v *version) readInto(set *manifest.Set, params map[string]string) {
	if v.Object != "" {
		set.ReadObject(v.Place, v.Object)
	} else if err := unzip(v.Files, func(name string, data []byte) { set.Read(name, data, params) }); err != nil {
		set.Errors.Addf(catalog.Origin{}, "", "reading a last good version from the store: %v", err)
	}
}

// isFile reports whether v is one file with this content.
func (v *version) isFile(content []byte) (same bool) {
	_ = unzip(v.Files, func(_ string, data []byte) { same = bytes.Equal(data, content) }) // readInto reports damage
	return same
}

func unzip(archive []byte, use func(name string, data []byte)) error {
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

// An archive collects the Files of a version. Writing to memory can't fail.
type archive struct {
	bytes.Buffer
	zip *zip.Writer
}

func newArchive() *archive {
	a := &archive{}
	a.zip = zip.NewWriter(&a.Buffer)
	return a
}

func (a *archive) add(name string, data []byte) {
	file, _ := a.zip.Create(name)
	_, _ = file.Write(data)
}

func (a *archive) close() []byte {
	_ = a.zip.Close()
	return bytes.Clone(a.Bytes())
}
