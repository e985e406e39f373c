package source

import (
	"cmp"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/internal/manifest"
)

// A version is the text of an object, a Source or a policy file. The store keeps
// text, since every later release can read it, but only its manifest.Extract.
type version struct {
	// An object has its JSON.
	Object string `json:"object,omitempty"`
	Place  string `json:"place,omitempty"`
	// Files are a manifest.Archive, with the parameters that it uses.
	Files  []byte            `json:"files,omitempty"`
	Params map[string]string `json:"params,omitempty"`

	extract *version // what kept returns
	parsed  *manifest.Set
	fields  int // of parsed, which is dropped while it is over a quota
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
	} else if err := manifest.Unzip(v.Files, func(name string, data []byte) { set.Read(name, data, params) }); err != nil {
		set.Errors.Addf(catalog.Origin{}, "", "reading a last good version from the store: %v", err)
	}
}

// kept is the part of v that may go into a note. A Source's or a policy file's version has no other.
func (v *version) kept() *version {
	if v.Object != "" && v.extract == nil {
		if text := manifest.ExtractObject(v.Object); text != v.Object {
			v.extract = &version{Object: text, Place: v.Place}
		} else {
			v.extract = v
		}
	}
	return cmp.Or(v.extract, v)
}

func versionOf(a *manifest.Archive) *version {
	files := a.Close()
	return &version{Files: files, Params: a.Params}
}

// text joins v's files, which another build may have compressed otherwise.
func (v *version) text() (all string) {
	_ = manifest.Unzip(v.Files, func(_ string, data []byte) { all += string(data) }) // readInto reports damage
	return all
}
