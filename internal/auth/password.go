package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/depbroker/depbroker/internal/names"
)

// The users that are not namespaces. No namespace's name has an underscore.
const (
	Cluster = "_cluster" // may use the shared catalog, at /
	Admin   = "_admin"   // may use everything
	Viewer  = "_viewer"  // may read the console and the admin API, but no backup
)

// ProxiedHeader stands in for Authorization, which the API server drops from a request that it passes on.
const ProxiedHeader = "X-Depbroker-Authorization"

const peerPrefix = "_peer-"

// Peer is the user of another cluster's broker, which may use /peers/NAME alone.
func Peer(name string) string { return peerPrefix + name }

// PeerOf gives the name of the Peer that a user stands for, if it stands for one.
func PeerOf(user string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(user, peerPrefix); !ok || !names.IsLabel(name) {
		return "", false
	}
	return name, true
}

// A password is "db1-<time of issue, in Unix microseconds>-<signature>". The
// signature is the first half of the HMAC-SHA256 of "db1-<time>-<user>", in hex.
const passwordPrefix = "db1-"

// Password returns a password of user. It carries its time of issue, so that
// one user's passwords can be ended without a new key.
func (k Key) Password(user string, issued time.Time) string {
	head := passwordPrefix + strconv.FormatInt(issued.UnixMicro(), 10) + "-"
	mac := hmac.New(sha256.New, k.secret)
	_, _ = io.WriteString(mac, head+user)
	return head + hex.EncodeToString(mac.Sum(nil)[:sha256.Size/2])
}

// Verify reports whether password is one of user's, and when it was issued.
func (k Key) Verify(user, password string) (issued time.Time, ok bool) {
	digits, _, _ := strings.Cut(strings.TrimPrefix(password, passwordPrefix), "-")
	micros, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || k.secret == nil {
		return time.Time{}, false
	}
	issued = time.UnixMicro(micros)
	return issued, hmac.Equal([]byte(password), []byte(k.Password(user, issued)))
}
