// Package examples holds the small platform that `depbroker serve --example`
// serves, so that the binary can be tried from any folder.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed manifests/*.yaml
var manifests embed.FS

// Manifests holds the example's files, at its root.
var Manifests, _ = fs.Sub(manifests, "manifests") // it fails only for a malformed name
