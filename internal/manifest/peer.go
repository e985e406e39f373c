package manifest

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/depbroker/depbroker/catalog"
	"github.com/depbroker/depbroker/filters"
	v1 "github.com/depbroker/depbroker/internal/api/v1"
	"github.com/depbroker/depbroker/internal/callers"
	"github.com/depbroker/depbroker/internal/names"
)

// A Peer stands for another cluster.
type Peer struct {
	*Object
	Spec   v1.PeerSpec
	Export []filters.Entry
}

func readPeer(d *decoder, into *Set) {
	meta, spec := decodeObject[v1.PeerSpec](d)
	d.requireLabel("metadata.name", meta.Name)
	p := &Peer{Object: d.Object, Spec: spec, Export: d.entries("spec.export", spec.Export)}
	d.refuseBlankLabels()
	d.rename = strings.NewReplacer("spec.whitelist", "spec.export")
	d.Errors = append(d.Errors, d.newProblems(filters.Policy{Whitelist: p.Export}.Validate())...)
	if spec.Tokens != nil {
		d.checkTokens(spec.Tokens)
	}
	if spec.Import != nil {
		d.checkImport(spec.Import)
	}
	for _, field := range []string{"spec.export", "spec.tokens", "spec.import"} {
		if d.isBlank(field) {
			d.failf(field, "is blank, as if the file were cut short; fill it in, or remove it")
		}
	}
	if d.Errors == nil && spec.Export == nil && spec.Import == nil && spec.Tokens == nil {
		d.failf("spec", "has no export, tokens or import; give it one, or delete the Peer")
	}
	into.Peers = append(into.Peers, p)
}

// maxTokenField is the most that a SecurityPolicy takes of an issuer or a URI.
const maxTokenField = 253

func (d *decoder) checkTokens(t *v1.Tokens) {
	if t.Issuer == "" || len(t.Issuer) > maxTokenField {
		d.failf("spec.tokens.issuer", "is required, and has at most %d bytes; `kubectl get --raw /.well-known/openid-configuration` prints it in that cluster", maxTokenField)
	}
	if _, err := url.Parse(t.Issuer); err != nil || strings.ContainsFunc(t.Issuer, unicode.IsSpace) {
		d.failf("spec.tokens.issuer", "%.100q is not a URL or a plain name; give the tokens' claim iss, with no spaces", t.Issuer)
	}
	switch {
	case (t.JWKSURI == "") == (t.JWKS == ""):
		d.failf("spec.tokens", "needs the issuer's keys; give either jwksURI or jwks")
	case t.JWKSURI != "":
		if u, err := url.Parse(t.JWKSURI); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || len(t.JWKSURI) > maxTokenField {
			d.failf("spec.tokens.jwksURI", "must be an https URL of at most %d bytes, with no user or password", maxTokenField)
		}
	default:
		if _, err := callers.PublicKeys([]byte(t.JWKS)); errors.Is(err, callers.ErrPrivateKey) {
			d.failf("spec.tokens.jwks", "holds a private key; give the public ones alone")
		} else if err != nil {
			d.failf("spec.tokens.jwks", "is no set of keys; give the text that `kubectl get --raw /openid/v1/jwks` prints in that cluster")
		}
	}
	for i, namespace := range t.Namespaces {
		if namespace != callers.Anywhere && !names.IsLabel(namespace) {
			d.failf(fmt.Sprintf("spec.tokens.namespaces[%d]", i), `%.100q is not a namespace's name, or "*" for all; patterns are not taken, and %s`, namespace, names.LabelRule)
		}
	}
}

func (d *decoder) checkImport(in *v1.Import) {
	d.checkPeerURL(in.URL)
	switch {
	case d.reader.live && in.PasswordFile+in.CAFile != "":
		d.failf("spec.import.passwordFile", "a Peer in the cluster can't name the broker's files; use secretName")
	case (in.PasswordFile == "") == (in.SecretName == ""):
		d.failf("spec.import.passwordFile", "give either this or secretName; `depbroker credentials --peer` prints the password in the other cluster")
	case in.SecretName != "" && in.CAFile != "":
		d.failf("spec.import.caFile", "goes with passwordFile; put the CA in the Secret, as ca.crt")
	case in.SecretName != "" && validation.IsDNS1123Subdomain(in.SecretName) != nil:
		d.failf("spec.import.secretName", "%.260q cannot name a Secret", in.SecretName)
	}
	if len(in.Apps) == 0 {
		d.failf("spec.import.apps", "is required; list the names that the peer may offer here")
	}
	for i, pattern := range in.Apps {
		if !names.IsPattern(pattern) {
			d.failf(fmt.Sprintf("spec.import.apps[%d]", i), "%.100q can match no name; write one app to an entry, in lower case, with * and ? as wildcards", pattern)
		}
	}
	if len(in.Hostnames) == 0 {
		d.failf("spec.import.hostnames", "is required; list the hosts to which consumers may send their tokens")
	}
	for i, pattern := range in.Hostnames {
		if !names.IsHost(strings.TrimPrefix(pattern, "*.")) {
			d.failf(fmt.Sprintf("spec.import.hostnames[%d]", i), "%.100q is neither a host, nor *. and a domain; leave out scheme, port and path", pattern)
		}
	}
	d.requireWideScope("spec.import.scope", in.Scope)
	for i, app := range in.Unchecked {
		if !d.failed("spec.import.apps") && (!names.IsLabel(app) || !names.MatchAny(in.Apps, app)) {
			d.failf(fmt.Sprintf("spec.import.unchecked[%d]", i), "%.100q names no app that spec.import.apps allows%s", app, names.Hint(app, in.Apps))
		}
	}
	for _, app := range slices.Sorted(maps.Keys(in.Serves)) {
		field := keyField("spec.import.serves", app)
		if !d.failed("spec.import.apps") && (!names.IsLabel(app) || !names.MatchAny(in.Apps, app)) {
			d.failf(field, "names no app that spec.import.apps allows%s", names.Hint(app, in.Apps))
		}
		for _, p := range (catalog.App{Name: "app", Namespace: "app", Remote: &catalog.Remote{Serves: in.Serves[app]}}).Validate() {
			d.failf(field+strings.TrimPrefix(p.Field, "spec.remote.serves"), "%s", p.Message)
		}
	}
}

// checkPeerURL never repeats the text, which may hold a password.
func (d *decoder) checkPeerURL(text string) {
	const field = "spec.import.url"
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, "?#") ||
		path.Base(path.Dir(u.Path)) != "peers" || !names.IsLabel(path.Base(u.Path)) {
		d.failf(field, "must be https://HOST[:PORT]/peers/NAME, where NAME is that of the other cluster's Peer for this one")
		return
	}
	address, _ := netip.ParseAddr(u.Hostname()) // a name is not on loopback
	switch {
	case u.User != nil:
		d.failf(field, "leave the user name and password out of the URL")
	case u.Scheme == "http" && !address.IsLoopback() && u.Hostname() != "localhost":
		d.failf(field, "plain http is for loopback only; use https")
	}
}
