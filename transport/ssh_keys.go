package transport

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"terraform-provider-libvirt/transport/bom"
	"terraform-provider-libvirt/transport/sshconfig"
)

const windowsPipes = `\\.\pipe\`

// A keyring gathers the keys to offer, in order and without repeats.
type keyring struct {
	passphrase   string
	inAgent      []ssh.Signer
	certificates []*ssh.Certificate

	signers []ssh.Signer
	labels  []string
	// problems explain the keys that cannot be offered. They matter only if the login fails.
	problems []string
}

func (k *keyring) problem(format string, args ...any) {
	k.problems = append(k.problems, fmt.Sprintf(format, args...))
}

func (k *keyring) askAgent(ctx context.Context, socket string) {
	if socket == "" {
		return
	}
	var (
		conn io.ReadWriteCloser
		err  error
	)
	if strings.HasPrefix(socket, windowsPipes) {
		conn, err = os.OpenFile(socket, os.O_RDWR, 0)
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		// Without a Close method the client takes turns to write and read, as a Windows pipe needs.
		k.inAgent, err = agent.NewClient(struct{ io.ReadWriter }{conn}).Signers()
	}
	if err != nil {
		k.problem("The agent at %s cannot be used: %v.", socket, rootCause(err))
	}
}

func (k *keyring) readCertificates(files []string) {
	for _, file := range files {
		if certificate, ok := readPublicKey(file).(*ssh.Certificate); ok {
			k.certificates = append(k.certificates, certificate)
		} else {
			k.problem("%s is not a readable SSH certificate.", file)
		}
	}
}

func readPublicKey(file string) ssh.PublicKey {
	text, _ := sshconfig.ReadText(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text))
	return key
}

// addFile offers a key file. A missing one is a problem only if the user named it.
func (k *keyring) addFile(file string, named bool) {
	if certificate, ok := readPublicKey(file + "-cert.pub").(*ssh.Certificate); ok {
		k.certificates = append(k.certificates, certificate)
	}
	public := readPublicKey(file)
	if public == nil {
		public = readPublicKey(file + ".pub")
	}
	text, err := sshconfig.ReadText(file)
	switch {
	case err == nil:
		k.addPrivate(file, text, public)
	case k.addFromAgent(file, public):
	case named || !os.IsNotExist(err):
		k.problem("%s cannot be read: %v.", file, rootCause(err))
	}
}

// addPrivate offers a private key. If it cannot be used, the agent may hold its public half.
func (k *keyring) addPrivate(label, text string, public ssh.PublicKey) {
	pem := []byte(unindented(text))
	signer, err := ssh.ParsePrivateKey(pem)
	locked := new(ssh.PassphraseMissingError)
	if errors.As(err, &locked) {
		if locked.PublicKey != nil {
			public = locked.PublicKey
		}
		if k.passphrase != "" {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(k.passphrase))
		}
	}
	switch {
	case err == nil:
		k.add(label, signer)
	case k.addFromAgent(label, public):
	case errors.As(err, &locked):
		k.problem("%s is encrypted. Load it into an agent with ssh-add, or set passphrase in the provider's ssh block.", label)
	case errors.Is(err, x509.IncorrectPasswordError):
		k.problem("%s is encrypted, and the passphrase does not open it.", label)
	default:
		k.problem("%s is not a private key that can be read (%v), and no agent holds it. "+
			"A hardware key needs an agent, or qemu+sshcmd://.", label, err)
	}
}

// unindented undoes what heredocs and editors do to a key.
func unindented(text string) string {
	var clean strings.Builder
	for line := range strings.Lines(bom.Strip(text)) {
		clean.WriteString(strings.TrimSpace(line) + "\n")
	}
	return clean.String()
}

func (k *keyring) addFromAgent(label string, public ssh.PublicKey) (found bool) {
	for _, signer := range k.inAgent {
		if public != nil && sameKey(plainKey(signer.PublicKey()), plainKey(public)) {
			k.add(label+" (from the agent)", signer)
			found = true
		}
	}
	return found
}

func (k *keyring) addAgentKeys() {
	for _, signer := range k.inAgent {
		k.add("the agent's key "+ssh.FingerprintSHA256(plainKey(signer.PublicKey())), signer)
	}
}

// add offers a key's certificates, then the key.
func (k *keyring) add(label string, signer ssh.Signer) {
	offer := func(label string, signer ssh.Signer) {
		if !slices.ContainsFunc(k.signers, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), signer.PublicKey()) }) {
			k.signers, k.labels = append(k.signers, signer), append(k.labels, label)
		}
	}
	for _, certificate := range k.certificates {
		if certified, err := ssh.NewCertSigner(certificate, signer); err == nil {
			offer(fmt.Sprintf("the certificate %q of %s", certificate.KeyId, label), certified)
		}
	}
	offer(label, signer)
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// plainKey returns the key inside a certificate. It parses anew, because an agent's keys are opaque.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	if certificate, ok := parsed.(*ssh.Certificate); ok {
		return certificate.Key
	}
	return key
}
