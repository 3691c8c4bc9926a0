package transport

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestInlineKeysReadAsEditorsSaveThem(t *testing.T) {
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		t.Fatal(err)
	}
	public, _ := ssh.NewPublicKey(private.Public())
	for name, saved := range map[string]func(string) string{
		"plain":    func(text string) string { return text },
		"Notepad":  func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"indented": func(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") },
	} {
		var keys keyring
		keys.addPrivate("the key", saved(string(pem.EncodeToMemory(block))), nil)
		if len(keys.signers) != 1 || !sameKey(keys.signers[0].PublicKey(), public) {
			t.Errorf("%s: the private key is not offered: %v", name, keys.problems)
		}
		hosts, err := parseInlineHostKeys(saved(string(ssh.MarshalAuthorizedKey(public))))
		if err != nil || hosts[0].hosts != "" || !sameKey(hosts[0].key, public) {
			t.Errorf("%s: the host key reads as %v, %v", name, hosts, err)
		}
	}
}
