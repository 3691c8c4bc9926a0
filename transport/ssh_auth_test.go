package transport

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// startAgent runs an ssh-agent that holds the keys, and returns its socket.
func (c *client) startAgent(keys ...string) string {
	c.t.Helper()
	socket := c.file(labtest.Name(c.t))
	labtest.StartServer(c.t, exec.Command("ssh-agent", "-D", "-a", socket), "unix", socket)
	labtest.Run(c.t, "env", append([]string{"SSH_AUTH_SOCK=" + socket, "ssh-add"}, keys...)...)
	return socket
}

// strangers are more keys than sshd lets a client try.
func (c *client) strangers() (keys []string) {
	for i := range 7 {
		keys = append(keys, c.newKey(fmt.Sprint("stranger", i)))
	}
	return keys
}

func newKeylessClient(t *testing.T) *client {
	t.Helper()
	hostKey := labHostKey(t)
	c := newClient(t)
	c.options.HostKey = hostKey
	return c
}

const labURI = "qemu+ssh://kvm-a/system"

func TestKeysAndAgent(t *testing.T) {
	t.Parallel()
	c := newKeylessClient(t)
	c.fails(labURI, HopAuthentication, "kvm-a:22 refused the user root", "nothing to offer")
	c.fails(labURI+"?keyfile=/absent", HopAuthentication, "/absent cannot be read")

	strangers := c.strangers()
	c.fails(labURI+"?keyfile="+strangers[0], HopAuthentication, "Offered: "+strangers[0])
	c.agent = c.startAgent(strangers...)
	c.fails(labURI, HopAuthentication, "the agent's key SHA256:", "Too many authentication failures")
	c.reaches("qemu+libssh://kvm-a/system?keyfile=" + labKey(t))
	c.write(".ssh/config", fmt.Sprintf("IdentityFile %s\nIdentityFile /absent\nIdentityFile %s\n", strangers[1], labKey(t)))
	c.reaches("qemu+libssh2://kvm-a/system")
	c.fails(labURI+"?sshauth=agent", HopAuthentication)

	c.write(".ssh/config", "IdentityAgent "+c.startAgent(strangers[0], labKey(t)))
	c.reaches(labURI)
	c.fails(labURI+"?sshauth=privkey", HopAuthentication, "nothing to offer")

	c.agent = c.startAgent(append(strangers, labKey(t))...)
	c.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile "+c.write("only.pub", readFile(t, labKey(t)+".pub")))
	c.reaches(labURI)
	c.agent = c.startAgent(labKey(t))
	c.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile "+strangers[0])
	c.fails(labURI, HopAuthentication)
	c.write(".ssh/config", "IdentityAgent none")
	c.fails(labURI, HopAuthentication, "nothing to offer")
}

func TestEncryptedAndInlineKeys(t *testing.T) {
	t.Parallel()
	c := newKeylessClient(t)
	plain := readFile(t, labKey(t))
	locked := c.write(".ssh/id_ed25519", plain)
	labtest.Run(t, "ssh-keygen", "-p", "-a", "1", "-N", "open sesame", "-f", locked)
	c.fails(labURI, HopAuthentication, locked+" is encrypted", "ssh-add", "passphrase")
	c.options.Passphrase = "hunter2"
	labtest.RejectText(t, c.fails(labURI, HopAuthentication, "the passphrase does not open it"), "hunter2")
	c.options.Passphrase = "open sesame"
	c.reaches(labURI)
	c.options.Passphrase, c.agent = "", c.startAgent(labKey(t))
	c.reaches(labURI + "?keyfile=" + locked)

	c.agent, c.options.PrivateKey, c.options.Passphrase = "", readFile(t, locked), "open sesame"
	if err := os.Remove(locked); err != nil {
		t.Fatal(err)
	}
	c.reaches(labURI)
	c.options.PrivateKey = "  " + strings.ReplaceAll(strings.TrimSpace(plain), "\n", "\r\n  ")
	c.reaches(labURI)
	c.options.PrivateKey = plain[:200]
	labtest.RejectText(t, c.fails(labURI, HopAuthentication, "private_key is not a private key"), plain[40:70])
}

func TestUserCertificates(t *testing.T) {
	t.Parallel()
	c := newKeylessClient(t)
	ca, key := c.newKey("ca"), c.newKey("key", "-t", "rsa", "-b", "2048")
	uri := "qemu+ssh://" + labtest.StartSSHD(t, "TrustedUserCAKeys "+ca+".pub").Addr() + "/system"
	c.fails(uri+"?keyfile="+key, HopAuthentication)
	labtest.Run(t, "ssh-keygen", "-s", ca, "-I", "ci", "-n", "root", key+".pub")
	c.reaches(uri + "?keyfile=" + key)
	c.agent = c.startAgent(key)
	c.reaches(uri)

	labtest.Run(t, "mv", key+"-cert.pub", c.file("elsewhere"))
	c.write(".ssh/config", "CertificateFile ~/elsewhere")
	c.agent = c.startAgent(key)
	c.reaches(uri)
	c.agent = ""
	c.reaches(uri + "?keyfile=" + key)
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	const password = `p@ss:/w?rd# 100%+'é`
	user := labtest.NewUser(t, "libvirt")
	user.SetPassword(t, password)
	for method, config := range map[string]string{
		"password":             "PasswordAuthentication yes",
		"keyboard-interactive": "UsePAM yes\nKbdInteractiveAuthentication yes\nPasswordAuthentication no",
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			c, sshd := newKeylessClient(t), labtest.StartSSHD(t, config)
			with := func(password string) string {
				return "qemu+ssh://" + url.UserPassword(user.Name, password).String() + "@[::1]:" + sshd.Port + "/system"
			}
			c.reaches(with(password) + "?sshauth=ssh-password")
			labtest.RequireText(t, sshd.Log(), "Accepted "+method)
			c.fails(with(password)+"?sshauth=privkey", HopAuthentication, "nothing to offer")

			c.options.Password, c.agent = password, c.startAgent(c.strangers()...)
			c.reaches("qemu+ssh://" + user.Name + "@" + sshd.Addr() + "/system")
			c.agent = ""
			labtest.RejectText(t, c.fails(with("hunter2"), HopAuthentication, "Offered: the password"), "hunter2")

			c.options.HostKey = ""
			c.write(".ssh/config", "StrictHostKeyChecking no")
			c.write(".ssh/known_hosts", "* "+readFile(t, c.file("stranger0.pub")))
			c.fails(with(password), HopAuthentication, "withheld, because the host key has changed")
		})
	}
}
