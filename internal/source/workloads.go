package source

import (
	"github.com/depbroker/depbroker/internal/manifest"
	"github.com/depbroker/depbroker/internal/source/files"
)

// ReadWorkloads adds the objects in the options' files to a Set, and makes no catalog of them.
func ReadWorkloads(options Options, set *manifest.Set) {
	own := &operatorsFiles{}
	own.readParams(options)
	set.Add(own.Findings)
	tree := files.Tree{Paths: options.Manifests, Exclude: options.Exclude, Pipes: options.Pipes}
	for file := range tree.List().Each(&set.Errors, nil) {
		readFile(set, file, own.params)
	}
}
