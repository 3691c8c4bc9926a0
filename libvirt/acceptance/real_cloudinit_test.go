package acceptance

import (
	"context"
	"crypto/ed25519"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform-provider-libvirt/scripts/labtest"
)

func newLoginKey(t *testing.T) ssh.Signer {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

// logIn runs a command in the guest, and returns its output and the guest's host key.
func logIn(address string, key ssh.Signer, command string) (output, hostKey string, err error) {
	client, err := ssh.Dial("tcp", net.JoinHostPort(address, "22"), &ssh.ClientConfig{
		User: "ops", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, Timeout: 10 * time.Second,
		HostKeyCallback: func(_ string, _ net.Addr, presented ssh.PublicKey) error {
			hostKey = ssh.FingerprintSHA256(presented)
			return nil
		},
	})
	if err != nil {
		return "", "", err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return "", "", err
	}
	printed, err := session.CombinedOutput(command)
	return string(printed), hostKey, err
}

func TestRealCloudInit(t *testing.T) {
	labtest.OptIn(t, "LIBVIRT_LAB_CLOUD_INIT", "minutes to build and boot a whole distribution (make test-cloud-init)")
	image := labtest.Guest(t, "cloud")
	checksum, _, _ := strings.Cut(labtest.Run(t, "sha256sum", image), " ")
	w := exampleWorkspace(t, "cloud-image")
	applyWith := func(key ssh.Signer) string {
		setVariables(w, map[string]any{"name": w.Name, "image": image, "checksum": "sha256:" + checksum, "packages": []string{},
			"ssh_keys": []string{strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))}})
		return w.Apply()
	}

	// The first login is not retried: apply has waited for cloud-init, whose last act is to write that file.
	oldKey, newKey := newLoginKey(t), newLoginKey(t)
	applyWith(oldKey)
	address := w.OutputString("ip_address")
	output, oldHostKey, err := logIn(address, oldKey, "test -e /var/lib/cloud/instance/boot-finished && echo kept >marker && sync && hostname")
	if err != nil || output != w.Name+"\n" {
		t.Fatalf("the guest should be called %s: %q, %v", w.Name, output, err)
	}

	labtest.RequireText(t, applyWith(newKey), "1 added, 1 changed, 1 destroyed")
	labtest.A.Virsh(t, "reboot", w.Name)
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	var newHostKey string
	for {
		if output, newHostKey, err = logIn(address, newKey, "cat marker"); err == nil {
			break
		}
		if ctx.Err() != nil {
			t.Fatalf("the new key was never accepted: %v", err)
		}
		time.Sleep(3 * time.Second)
	}
	if output != "kept\n" {
		t.Errorf("the disk should have been kept, and the marker reads %q", output)
	}
	if newHostKey == oldHostKey {
		t.Error("a new instance ID should regenerate the host key")
	}
	if _, _, err := logIn(address, oldKey, "true"); err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
		t.Errorf("the old key should be refused: %v", err)
	}
	w.Destroy()
}
