package install

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/depbroker/depbroker/internal/auth"
	"github.com/depbroker/depbroker/internal/durable"
)

// A mirror is a Secret, and the files that the broker and its commands read in its place. A
// mounted Secret would have to exist before the pod, and takes a minute to change.
type mirror struct {
	name  string
	kind  corev1.SecretType
	paths map[string]string // by the Secret's keys
}

// read leaves out the files that are missing.
func (m mirror) read() map[string][]byte {
	data := map[string][]byte{}
	for key, path := range m.paths {
		if text, err := os.ReadFile(path); err == nil {
			data[key] = text
		}
	}
	return data
}

func (m mirror) write(data map[string][]byte) (err error) {
	present := m.read()
	for key, path := range m.paths {
		switch text, found := data[key]; {
		case bytes.Equal(text, present[key]):
		case found:
			err = errors.Join(err, durable.Replace(path, func(f *os.File) error {
				_, err := f.Write(text)
				return err
			}))
		default:
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// find returns a mirror's Secret, which it first makes from the files if only they exist. With
// neither, it returns nil.
func (in *Install) find(ctx context.Context, m mirror) (*corev1.Secret, error) {
	secret, err := in.secrets.Get(ctx, m.name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return secret, err
	}
	data := m.read()
	if len(data) == 0 {
		return nil, nil
	}
	in.cluster.Log.WarnContext(ctx, "a Secret of the broker's has gone, and is put back from the copy in this pod", "secret", m.name)
	return in.create(ctx, m.name, m.kind, data)
}

// create returns another replica's Secret, if that was first.
func (in *Install) create(ctx context.Context, name string, kind corev1.SecretType, data map[string][]byte) (*corev1.Secret, error) {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/name": "depbroker", "app.kubernetes.io/managed-by": "depbroker"}}
	secret, err := in.secrets.Create(ctx, &corev1.Secret{ObjectMeta: meta, Type: kind, Data: data}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return in.secrets.Get(ctx, name, metav1.GetOptions{})
	}
	return secret, err
}

// atStart lets a container that restarts while the API server is away go on with its pod's files.
func (in *Install) atStart(ctx context.Context, m mirror, sync func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := sync(ctx)
	if err != nil && len(m.read()) > 0 {
		in.cluster.Log.WarnContext(ctx, "starting with the last copy of a Secret", "secret", m.name, "error", err.Error())
		return nil
	}
	return err
}

// warnOfLoss is for a Secret that is about to be made. If its sibling is old, this is no first start.
func (in *Install) warnOfLoss(ctx context.Context, name, sibling string) {
	if other, err := in.secrets.Get(ctx, sibling, metav1.GetOptions{}); err == nil && time.Since(other.CreationTimestamp.Time) > firstStart {
		in.cluster.Log.ErrorContext(ctx, "a Secret of the broker's is missing, and a new one is made, so earlier passwords or copies of the CA no longer work; "+
			"to go back, replace it with your copy and restart the broker", "secret", name)
	}
}

// KeySecret is the name of the key's Secret.
func (in *Install) KeySecret() string { return in.Name + "-" + Key }

func (in *Install) keyMirror() mirror {
	return mirror{in.KeySecret(), corev1.SecretTypeOpaque, map[string]string{Key: in.KeyFile}}
}

// FetchKey copies the key from its Secret to its file, if there is one. A key that fails
// the check is not copied, since the file may be the last copy of the right one.
func (in *Install) FetchKey(ctx context.Context, check func(auth.Key) error) error {
	return in.atStart(ctx, in.keyMirror(), func(ctx context.Context) error {
		secret, err := in.find(ctx, in.keyMirror())
		if secret == nil || err != nil {
			return err
		}
		key, err := auth.ParseKey("the Secret "+secret.Name, secret.Data[Key])
		if err == nil {
			err = check(key)
		}
		if err != nil {
			return err
		}
		return in.keyMirror().write(secret.Data)
	})
}

// MakeKey gives a new key to the Secret, and then to the file, which so never has one that may be lost.
func (in *Install) MakeKey(ctx context.Context) error {
	return in.atStart(ctx, in.keyMirror(), func(ctx context.Context) error {
		in.warnOfLoss(ctx, in.KeySecret(), in.TLSSecret)
		secret, err := in.create(ctx, in.KeySecret(), corev1.SecretTypeOpaque, map[string][]byte{Key: auth.NewKeyText()})
		if err != nil {
			return err
		}
		return in.keyMirror().write(secret.Data)
	})
}

// guardKey leaves the file as it is, since that may be the last copy of the key in use.
func (in *Install) guardKey(ctx context.Context) error {
	secret, err := in.find(ctx, in.keyMirror())
	if secret != nil && err == nil && !bytes.Equal(secret.Data[Key], in.keyMirror().read()[Key]) {
		in.cluster.Log.ErrorContext(ctx, "the Secret no longer has the key that is in use, and a new pod will not start; "+
			"delete the Secret to have the key put back, or set key.replaces to change keys", "secret", secret.Name)
	}
	return err
}

// keepLogin gives the ClusterServiceBroker its password, which is the same at each start.
func (in *Install) keepLogin(ctx context.Context, key auth.Key) error {
	data := map[string][]byte{"username": []byte(auth.Cluster), "password": []byte(key.Password(auth.Cluster, in.PasswordIssued))}
	secret, err := in.secrets.Get(ctx, in.Name+"-"+ClusterAuth, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = in.create(ctx, in.Name+"-"+ClusterAuth, corev1.SecretTypeOpaque, data)
	}
	if err != nil {
		return err
	}
	// During a rollout, an older replica must not undo a newer one's password.
	if issued, valid := key.Verify(auth.Cluster, string(secret.Data["password"])); valid && !issued.Before(in.PasswordIssued) || !valid && in.gaveLogin {
		in.gaveLogin = true
		return nil
	}
	secret.Data = data
	_, err = in.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	in.gaveLogin = err == nil
	return err
}
