package adopt

import (
	"regexp"
	"strings"
)

var (
	secretWord = regexp.MustCompile(`(?i)pass(word|wd|phrase)?([^a-z]|$)|pwd|(^|_)pw$|secret|token|credential|(api|access|account|private).?key`)
	// A password is a setting with such a name, or follows a user before an @, or is an option of
	// MySQL's or Redis's client. One that starts with $ is a variable's, and with / is a file's.
	password = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|\bpw|pwd|secret|token|credentials?|key|auth|sig)["']?(\s*[=:]\s*|\s+)["']?[^$/\s"';&]` +
		`|:[^$/\s][^\s]*@|://[^$/:\s]{16,}@|(mysql|mariadb).*\s-p[^$\s\d]|redis-cli.*\s-a\s+[^$\s]`)
	hasPath = regexp.MustCompile(`[^:/]/.`)
)

// holdsPassword reports whether a field must not be copied into a patch or a Dependency.
func (f *field) holdsPassword() bool {
	if f.configMap == "" {
		return password.MatchString(f.written)
	}
	// All of it would go into a Dependency, and a $ in it is no variable's.
	return f.mayBeSecret() || strings.Contains(f.written, "@") || password.MatchString(strings.ReplaceAll(f.written, "$", "x"))
}

// mayBeSecret reports whether a variable is named as a secret, and has more than an address, as a webhook's URL has.
func (f *field) mayBeSecret() bool {
	return secretWord.MatchString(f.name) && hasPath.MatchString(f.written)
}
