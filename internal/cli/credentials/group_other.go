//go:build !unix

package credentials

import "io/fs"

func groupOf(fs.FileInfo) int { return -1 }
