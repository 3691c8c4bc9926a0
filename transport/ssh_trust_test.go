package transport

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestKnownHosts(t *testing.T) {
	t.Parallel()
	c := newLabClient(t)
	rsa := c.newKey("rsa", "-t", "rsa", "-b", "2048")
	sshd := labtest.StartSSHD(t, "HostKey "+rsa, "HostKey "+c.newKey("ecdsa", "-t", "ecdsa"))
	uri, name := "qemu+ssh://"+sshd.Addr()+"/system", "[127.0.0.1]:"+sshd.Port
	right, wrong := labHostKey(t), readFile(t, c.newKey("wrong")+".pub")
	fingerprint := strings.Fields(labtest.Run(t, "ssh-keygen", "-lf", c.write("right.pub", right)))[1]
	know := func(text string) string { return c.write(".ssh/known_hosts", text) }

	file := know("")
	c.fails(labURI, HopHostKey, "the host is unknown", fingerprint, file, "host_key")
	c.fails(labURI+"?no_verify=0", HopHostKey)
	c.reaches(labURI + "?no_verify=1")
	c.reaches(labURI + "?known_hosts_verify=ignore")
	c.reaches(labURI + "?knownhosts=" + c.write("other", "KVM-A "+right))
	c.reaches(labURI + "?known_hosts=~/other")

	know("\ufeff# comment\r\nnonsense\r\nelsewhere ssh-future AAAA\r\n\t" + name + "\t" + strings.TrimSpace(right) + "\r\n")
	c.reaches(uri)
	c.fails("qemu+ssh://127.0.0.1/system", HopHostKey, "unknown")
	know(name + " " + readFile(t, rsa+".pub"))
	c.reaches(uri)
	labtest.Run(t, "ssh-keygen", "-H", "-f", file)
	c.reaches(uri)
	know("127.0.0.* " + right)
	c.reaches(uri)
	know("127.0.0.*,!127.0.0.1 " + right)
	c.fails(uri, HopHostKey, "unknown")
	know("* " + right + "@revoked * " + right)
	c.fails(uri, HopHostKey, "revokes in line 2")

	know("\n" + name + " " + wrong)
	c.fails(uri, HopHostKey, "the key has changed", fingerprint, file+" has another in line 2", "ssh-keygen -R '"+name+"'")
	c.fails(uri+"?known_hosts_verify=auto", HopHostKey, "the key has changed")
	c.write(".ssh/config", "StrictHostKeyChecking no")
	c.reaches(uri)

	c.write(".ssh/config", "HostKeyAlias pet\nUserKnownHostsFile /absent ~/pets")
	c.write("pets", "pet "+right)
	c.reaches(uri)
	c.write(".ssh/config", "HostKeyAlgorithms ecdsa-*")
	know("")
	c.fails(uri, HopHostKey, "ecdsa-sha2-nistp256 key")

	c.write(".ssh/config", "StrictHostKeyChecking accept-new")
	know("# no line end")
	c.reaches(uri)
	labtest.RequireText(t, labtest.Run(t, "ssh-keygen", "-F", name, "-f", file), "found: line 2")
	c.write(".ssh/config", "")
	c.reaches(uri)

	c.options.HostKey = wrong
	c.fails(uri, HopHostKey, fingerprint, "host_key does not list")
	c.fails(uri+"?no_verify=1", HopHostKey, "host_key does not list")
	c.fails(uri+"?known_hosts_verify=ignore", HopHostKey, "host_key does not list")
	know("")
	c.options.HostKey = wrong + labtest.Run(t, "ssh-keyscan", "-t", "rsa", "-p", sshd.Port, "127.0.0.1")
	c.fails(labURI, HopHostKey, "host_key does not list")
	c.options.HostKey = strings.TrimPrefix(c.options.HostKey, wrong)
	c.reaches(uri)
}

func TestHostCertificates(t *testing.T) {
	t.Parallel()
	c := newLabClient(t)
	ca, key := c.newKey("ca"), c.newKey("host", "-t", "ecdsa")
	labtest.Run(t, "ssh-keygen", "-s", ca, "-h", "-I", "host", "-n", "localhost", key+".pub")
	port := labtest.StartSSHD(t, "HostKey "+key, "HostCertificate "+key+"-cert.pub").Port
	uri, authority := "qemu+ssh://localhost:"+port+"/system", readFile(t, ca+".pub")

	c.write(".ssh/known_hosts", "@cert-authority * "+authority)
	c.reaches(uri)
	c.fails("qemu+ssh://127.0.0.1:"+port+"/system", HopHostKey, "invalid certificate", "principal")
	c.write(".ssh/known_hosts", "@cert-authority * "+authority+"@revoked * "+authority)
	c.fails(uri, HopHostKey, "revokes")
	c.write(".ssh/known_hosts", "@cert-authority *.example "+authority)
	c.fails(uri, HopHostKey, "unknown")
	c.write(".ssh/known_hosts", "@cert-authority * "+labHostKey(t)+"* "+readFile(t, key+".pub"))
	c.reaches(uri)
}

func TestInlineHostKeyIsChecked(t *testing.T) {
	for _, text := range []string{"SHA256:abc", "# nothing", "ssh-ed25519 AAAA"} {
		if CheckHostKey(text) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzKnownHosts(f *testing.F) {
	f.Add("@revoked |1|c2FsdA==|aGFzaA== ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA\n@\nx")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := parseKnownHosts(text, "file")
		for _, entry := range entries {
			if entry.key == nil || entry.names("kvm") && entry.hosts == "" {
				t.Errorf("line %d gave %+v", entry.line, entry)
			}
		}
	})
}
