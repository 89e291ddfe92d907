package testserver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

type keyPair struct{ cert, key []byte } // in PEM

// certificate is self-signed and valid for loopback. All the servers of a
// process share it, so the nodes of a deployment trust each other.
var certificate = sync.OnceValues(func() (keyPair, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return keyPair{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Tyke test server"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	cert, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	return keyPair{
		cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}, errors.Join(certErr, keyErr)
})

// writeCertificate writes a server's files, and returns a client configuration
// that trusts them.
func writeCertificate(certFile, keyFile string) (*tls.Config, error) {
	pair, err := certificate()
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pair.cert)
	return &tls.Config{RootCAs: roots, ServerName: loopback},
		errors.Join(os.WriteFile(certFile, pair.cert, 0o600), os.WriteFile(keyFile, pair.key, 0o600))
}
