package install

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
)

const (
	caKey = "ca.crt"
	// signerKey lets the certificate get another name under the same CA, which peers pin.
	signerKey = "ca.key"
	lifetime  = 10 * 365 * 24 * time.Hour
)

func (in *Install) tlsMirror() mirror {
	beside := func(name string) string { return filepath.Join(filepath.Dir(in.CertFile), name) }
	return mirror{in.TLSSecret, corev1.SecretTypeTLS, map[string]string{
		corev1.TLSCertKey: in.CertFile, corev1.TLSPrivateKeyKey: in.CertKeyFile, caKey: beside(caKey), signerKey: beside(signerKey),
	}}
}

// FetchTLS copies the certificate from its Secret to its files, and first makes it if there is none.
func (in *Install) FetchTLS(ctx context.Context) error {
	return in.atStart(ctx, in.tlsMirror(), in.syncTLS)
}

func (in *Install) syncTLS(ctx context.Context) error {
	secret, err := in.find(ctx, in.tlsMirror())
	if secret == nil && err == nil {
		secret, err = in.makeTLS(ctx)
	}
	if err == nil {
		secret, err = in.addHosts(ctx, secret)
	}
	if err != nil {
		return err
	}
	return in.tlsMirror().write(secret.Data)
}

func (in *Install) makeTLS(ctx context.Context) (_ *corev1.Secret, err error) {
	data := map[string][]byte{}
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "depbroker CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	if data[caKey], data[signerKey], err = issue(ca, nil); err != nil {
		return nil, err
	}
	service := in.Name + "." + in.cluster.Namespace
	if err := certify(data, append([]string{in.Name, service, service + ".svc", service + ".svc.cluster.local", "localhost", "127.0.0.1", "::1"}, in.Hosts...)); err != nil {
		return nil, err
	}
	in.warnOfLoss(ctx, in.TLSSecret, in.KeySecret())
	in.cluster.Log.InfoContext(ctx, "making a CA and a certificate, unless another replica is first", "secret", in.TLSSecret)
	return in.create(ctx, in.TLSSecret, corev1.SecretTypeTLS, data)
}

// addHosts takes no name away, so that the replicas of a rollout don't undo each other's work.
func (in *Install) addHosts(ctx context.Context, secret *corev1.Secret) (*corev1.Secret, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(in.Hosts), func(host string) bool { return pair.Leaf.VerifyHostname(host) == nil })
	if len(hosts) == 0 {
		return secret, nil
	}
	for _, ip := range pair.Leaf.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	if err := certify(secret.Data, append(hosts, pair.Leaf.DNSNames...)); err != nil {
		in.cluster.Log.ErrorContext(ctx, "the certificate lacks a name, and the Secret has no key of its CA to add that; bring your own, with tls.existingSecret",
			"secret", secret.Name, "hosts", in.Hosts, "error", err.Error())
		return secret, nil
	}
	updated, err := in.secrets.Update(ctx, secret, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) { // with another replica, and Run looks again
		return in.secrets.Get(ctx, secret.Name, metav1.GetOptions{})
	}
	return updated, err
}

// certify gives a Secret's data a new certificate from its CA.
func certify(data map[string][]byte, hosts []string) error {
	ca, err := tls.X509KeyPair(data[caKey], data[signerKey])
	if err != nil {
		return err
	}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "depbroker"}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	certificate, key, err := issue(leaf, &ca)
	if err == nil {
		data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey] = certificate, key
	}
	return err
}

// issue returns a certificate and its key as PEM. With no CA, it signs itself.
func issue(c *x509.Certificate, ca *tls.Certificate) (certificate, key []byte, _ error) {
	own, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: c, PrivateKey: own}
	}
	c.NotBefore, c.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime) // a caller's clock may be behind
	der, err := x509.CreateCertificate(rand.Reader, c, ca.Leaf, own.Public(), ca.PrivateKey)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(own)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key, err
}
