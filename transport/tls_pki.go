package transport

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const pkiAdvice = "libvirt's places are ~/.pki/libvirt and /etc/pki, and the parameter pkipath names another"

// pki is a client's certificate files, and what they hold once loaded.
type pki struct {
	caFile, certFile, keyFile string
	authorities               []*x509.Certificate
	client                    tls.Certificate
}

// findPKI looks where libvirt does. The CA is found on its own, the certificate and key as a pair.
func (r tlsRoute) findPKI() *pki {
	in := func(directory string) *pki {
		return &pki{
			caFile:   filepath.Join(directory, "cacert.pem"),
			certFile: filepath.Join(directory, "clientcert.pem"), keyFile: filepath.Join(directory, "clientkey.pem"),
		}
	}
	if directory := r.uri.parameters["pkipath"]; directory != "" {
		return in(r.local.path(directory))
	}
	files := in(filepath.Join(r.local.home, ".pki", "libvirt"))
	if r.local.root || !exists(files.caFile) {
		files.caFile = filepath.Join(r.local.systemPKI, "CA", "cacert.pem")
	}
	if r.local.root || !exists(files.certFile) || !exists(files.keyFile) {
		files.certFile = filepath.Join(r.local.systemPKI, "libvirt", "clientcert.pem")
		files.keyFile = filepath.Join(r.local.systemPKI, "libvirt", "private", "clientkey.pem")
	}
	return files
}

func (p *pki) loadAuthorities() error {
	text, err := os.ReadFile(p.caFile)
	if err != nil {
		return Errorf(HopCertificate, "reading the CA certificate: %v; %s", err, pkiAdvice)
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			p.authorities = append(p.authorities, certificate)
		}
	}
	if len(p.authorities) == 0 {
		return Errorf(HopCertificate, "the CA file %s holds no certificate in PEM form", p.caFile)
	}
	return nil
}

// loadClient accepts that there is no certificate, because a daemon need not ask for one.
func (p *pki) loadClient() (err error) {
	if !exists(p.certFile) {
		return nil
	}
	if p.client, err = tls.LoadX509KeyPair(p.certFile, p.keyFile); err != nil {
		return Errorf(HopCertificate, "loading the client certificate %s and its key %s: %v", p.certFile, p.keyFile, err)
	}
	return checkDates("the client certificate "+p.certFile, p.client.Leaf)
}

func (p *pki) rejection(address string) error {
	if p.client.Leaf == nil {
		return Errorf(HopCertificate, "%s demands a client certificate, and %s does not exist; %s", address, p.certFile, pkiAdvice)
	}
	return Errorf(HopCertificate, "%s rejected the client certificate %s (%s, issued by %s); the daemon must trust that CA, "+
		"and its tls_allowed_dn_list must allow that name", address, p.certFile, p.client.Leaf.Subject, p.client.Leaf.Issuer)
}

func (p *pki) verifyServer(host string, chain []*x509.Certificate) error {
	leaf := chain[0]
	label := fmt.Sprintf("the server certificate (%s)", leaf.Subject)
	if err := checkDates(label, leaf); err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, authority := range p.authorities {
		options.Roots.AddCert(authority)
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if _, err := leaf.Verify(options); err != nil {
		if invalid := new(x509.CertificateInvalidError); errors.As(err, invalid) && invalid.Reason == x509.Expired {
			for _, authority := range p.authorities {
				if err := checkDates("the CA certificate "+p.caFile, authority); err != nil {
					return err
				}
			}
		}
		return Errorf(HopCertificate, "%s, issued by %s, is not trusted by the CA certificate %s: %v", label, leaf.Issuer, p.caFile, err)
	}

	named := *leaf
	if len(named.DNSNames)+len(named.IPAddresses) == 0 {
		named.DNSNames = []string{leaf.Subject.CommonName}
	}
	if named.VerifyHostname(host) != nil {
		names := named.DNSNames
		for _, address := range named.IPAddresses {
			names = append(names, address.String())
		}
		return Errorf(HopCertificate, "%s is for %s, not %s; put one of its names in the URI", label, strings.Join(names, ", "), host)
	}
	return nil
}

func checkDates(label string, certificate *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(certificate.NotAfter):
		return Errorf(HopCertificate, "%s expired on %s; renew it", label, certificate.NotAfter.Format(time.RFC3339))
	case now.Before(certificate.NotBefore):
		return Errorf(HopCertificate, "%s is not valid until %s; check the clocks", label, certificate.NotBefore.Format(time.RFC3339))
	}
	return nil
}
