package broker

import (
	"cmp"
	"net/http"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/names"
)

var errCredentials = fail(http.StatusUnauthorized, "wrong or missing credentials; `depbroker credentials` prints a user name and its password")

// authenticate finds out who is calling. A name that fails is never logged: it
// may be a password in the wrong field.
func (b *Broker) authenticate(r *request) error {
	user, password, given := r.BasicAuth()
	if !given {
		return errCredentials.because("no credentials")
	}
	if _, valid := b.key.Verify(user, password); !valid {
		return errCredentials.because("wrong user name or password")
	}
	r.user = user
	return nil
}

// authorize lets a user use its own base URL, and the admin any.
func authorize(user, base string) error {
	switch {
	case base != "" && !names.IsLabel(base):
		return fail(http.StatusNotFound, "%.255q is not a namespace's name; %s", base, names.LabelRule)
	case user == auth.Admin, user == cmp.Or(base, auth.Cluster):
		return nil
	case user == auth.Cluster:
		return fail(http.StatusForbidden, "the password of %s works only on the shared catalog, at /", user)
	default:
		return fail(http.StatusForbidden, "the password of %s works only under /namespaces/%[1]s", user)
	}
}
