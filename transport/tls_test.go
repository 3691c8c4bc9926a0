package transport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

type identity struct {
	certificate     *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM string
}

// issue makes a certificate that lasts until the time from now. Without an issuer it makes a CA.
func issue(t *testing.T, issuer *identity, name string, life time.Duration, addresses ...net.IP) *identity {
	t.Helper()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(life),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, IPAddresses: addresses,
	}
	if issuer == nil {
		template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
		issuer = &identity{certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		t.Fatal(err)
	}
	certificate, _ := x509.ParseCertificate(der)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	return &identity{certificate, key,
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))}
}

// startTLSDaemon returns the port of a daemon that admits only the client named terraform.
func startTLSDaemon(t *testing.T, ca, server *identity) string {
	t.Helper()
	files, port := newClient(t), labtest.FreePort(t)
	daemon := labtest.StartDaemon(t, nil, fmt.Sprintf("tls_port = %q\nca_file = %q\ncert_file = %q\nkey_file = %q",
		port, files.write("ca", ca.certPEM), files.write("cert", server.certPEM), files.write("key", server.keyPEM)),
		`tls_allowed_dn_list = ["CN=terraform"]`, "tls_no_sanity_certificate = 1")
	// The daemon listens on its socket first, and answers there only once it listens on the port too.
	labtest.Run(t, "virsh", "-c", "test+unix:///default?socket="+daemon.Socket(), "uri")
	return port
}

func (c *client) writePKI(directory string, ca, own *identity) string {
	c.write(directory+"/cacert.pem", ca.certPEM)
	if own != nil {
		c.write(directory+"/clientcert.pem", own.certPEM)
		c.write(directory+"/clientkey.pem", own.keyPEM)
	}
	return c.file(directory)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	labtest.Require(t)
	c := newClient(t)
	ca, otherCA := issue(t, nil, "CA", time.Hour), issue(t, nil, "other CA", time.Hour)
	own := issue(t, ca, "terraform", time.Hour)
	// The host is named only in the subject, as libvirt's older instructions had it.
	port := startTLSDaemon(t, ca, issue(t, ca, "localhost", time.Hour))
	uri := "test://localhost:" + port + "/default"
	with := func(name string, ca, own *identity) string { return uri + "?pkipath=" + c.writePKI(name, ca, own) }

	c.reaches(with("good", ca, own))
	c.fails("test+tls://127.0.0.1:"+port+"/default?pkipath=~/good", HopCertificate, "is for localhost, not 127.0.0.1")
	c.fails(with("untrusting", otherCA, own), HopCertificate, "server certificate (CN=localhost), issued by CN=CA, is not trusted", "untrusting/cacert.pem")
	c.fails(with("untrusting", otherCA, own)+"&no_verify=0", HopCertificate, "not trusted")
	c.reaches(with("untrusting", otherCA, own) + "&no_verify=1")
	c.fails(with("unlisted", ca, issue(t, ca, "guest", time.Hour)), HopCertificate, "rejected the client certificate", "unlisted/clientcert.pem", "CN=guest")
	c.fails(with("foreign", ca, issue(t, otherCA, "terraform", time.Hour)), HopCertificate, "rejected the client certificate", "issued by CN=other CA")
	c.fails(with("old", ca, issue(t, ca, "terraform", -time.Hour)), HopCertificate, "old/clientcert.pem expired on")
	c.fails(with("none", ca, nil), HopCertificate, "demands a client certificate", "none/clientcert.pem does not exist")
	c.fails("test+tls://kvm-a:22/default?pkipath=~/good", HopConnect, "is that the daemon's TLS port?")

	c.fails(uri, HopCertificate, "pki/CA/cacert.pem", "pkipath")
	c.write("pki/CA/cacert.pem", ca.certPEM)
	c.write("pki/libvirt/clientcert.pem", own.certPEM)
	c.write("pki/libvirt/private/clientkey.pem", own.keyPEM)
	c.reaches(uri)
	c.writePKI(".pki/libvirt", otherCA, nil)
	c.fails(uri, HopCertificate, ".pki/libvirt/cacert.pem")
	c.root = true
	c.reaches(uri)

	relay := labtest.NewRelay(t, "127.0.0.1:"+port, labtest.Link{})
	relay.Stall()
	c.fails("test://"+relay.Addr()+"/default?timeout=2", HopConnect, "within 1s")
}

func TestTLSNamesTheExpiredCertificate(t *testing.T) {
	t.Parallel()
	labtest.Require(t)
	c := newClient(t)
	ca, oldCA := issue(t, nil, "CA", time.Hour), issue(t, nil, "old CA", -time.Hour)
	loopback := net.IPv4(127, 0, 0, 1)
	uri := func(ca *identity, life time.Duration) string {
		port := startTLSDaemon(t, ca, issue(t, ca, "kvm", life, loopback))
		return "test://127.0.0.1:" + port + "/default?pkipath=" + c.writePKI(port, ca, issue(t, ca, "terraform", time.Hour))
	}
	c.reaches(uri(ca, time.Hour))
	c.fails(uri(ca, -time.Hour), HopCertificate, "the server certificate (CN=kvm) expired on")
	c.fails(uri(oldCA, time.Hour), HopCertificate, "the CA certificate", "cacert.pem expired on")
}
