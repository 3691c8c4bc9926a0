package transport

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestURIs(t *testing.T) {
	for _, test := range []struct {
		text         string
		transport    transportKind
		name, public string
	}{
		{"qemu:///system", overUnix, "qemu:///system", "qemu:///system"},
		{" qemu+unix:///session?mode=direct\n", overUnix, "qemu:///session", "qemu+unix:///session"},
		{"qemu://kvm/system?pkipath=/a&unknown=1", overTLS, "qemu:///system", "qemu://kvm/system"},
		{"QEMU+TCP://kvm:1/system", overTCP, "qemu:///system", "qemu+tcp://kvm:1/system"},
		{"qemu+libssh2://me:pw@[fe80::1%25eth0]:22/system", overSSH, "qemu:///system", "qemu+libssh2://me@[fe80::1%25eth0]:22/system"},
		{"qemu+libssh://me@corp@kvm/system?keyfile=/home/me@corp/key", overSSH, "qemu:///system", "qemu+libssh://me%40corp@kvm/system"},
		{"qemu+ssh://kvm/?SOCKET=/a+b;name=test:///default", overSSH, "test:///default", "qemu+ssh://kvm/?name=test:///default&socket=/a%2Bb"},
		{"qemu+ssh://kvm/system?command=/opt/ssh", overSystemSSH, "qemu:///system", "qemu+ssh://kvm/system?command=/opt/ssh"},
		{"remote+sshcmd://kvm/", overSystemSSH, "", "remote+sshcmd://kvm/"},
	} {
		u, err := parseURI(test.text)
		if err != nil || u.transport != test.transport || u.name != test.name || u.public != test.public {
			t.Errorf("%q gave %+v, %v", test.text, u, err)
		}
	}
}

func TestBadURIs(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "of the form",
		"kvm":                                    "neither an alias",
		"me:hunter2@kvm":                         "of the form",
		"ssh://kvm/system":                       "qemu+ssh://",
		"qemu+http://kvm/system":                 `transport "http" is unknown`,
		"qemu+unix://system":                     "three slashes",
		"qemu+ext:///system":                     "parameter command",
		"qemu+tcp://kvm:65536/system":            "between 1 and 65535",
		"qemu+ssh://fd00::1::2/system":           "brackets",
		"qemu+sshcmd://-oProxyCommand=x/system":  "dash",
		"qemu+sshcmd://me:hunter2@kvm/system":    "cannot be given a password",
		"qemu+ssh://me:hunter2/x@kvm/system":     "percent-encode",
		"qemu+ssh://me:12/hunter2@kvm/system":    "percent-encode",
		"qemu+ssh://me:12?hunter2@kvm/system":    "percent-encode",
		"qemu+ssh://me:#hunter2@kvm/system":      "percent-encode",
		"qemu+ssh://me:a@hunter2/b@kvm/system":   "percent-encode",
		"qemu+ssh://me:hunter2%@kvm/system":      "percent-encode",
		"qemu+ssh://kvm/system?no_verify=no":     "use 1 or 0",
		"qemu://kvm/system?no_verify=off":        "use 1 or 0",
		"qemu:///system?mode=modular":            "use auto, direct, legacy",
		"qemu+ssh://kvm/system?sshauth=agent,x":  `sshauth cannot be "x"`,
		"qemu+ssh://kvm/system?timeout=1m":       "whole seconds",
		"qemu:///system?socket=a%0Ab":            "control character",
		"qemu:///system?name=x://me:hunter2@kvm": "without a user",
	} {
		_, err := parseURI(text)
		if err == nil {
			t.Errorf("%q was accepted", text)
			continue
		}
		labtest.RequireText(t, err.Error(), want)
		labtest.RejectText(t, err.Error(), "hunter2")
	}
}

func TestSwitches(t *testing.T) {
	for value, want := range map[string]bool{"": false, "0": false, "00": false, "False": false, "1": true, "2": true, "TRUE": true} {
		if u, err := parseURI("qemu://kvm/system?no_verify=" + value); err != nil || u.flag("no_verify") != want {
			t.Errorf("%q should be %t: %v", value, want, err)
		}
	}
}

func TestAnyEncodedCredentialsSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func() string {
		alphabet, word := []rune(`:/?#[]@!$&'()*+,;=% \"é日a`), make([]rune, 1+random.IntN(12))
		for i := range word {
			word[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(word)
	}
	for range 500 {
		user, password := text(), text()+"hunter2"
		u, err := parseURI("qemu+ssh://" + url.UserPassword(user, password).String() + "@[::1]/system")
		if err != nil || u.user != user || u.password != password || u.host != "::1" || strings.Contains(u.public, "hunter2") {
			t.Fatalf("%q and %q gave %+v, %v", user, password, u, err)
		}
	}
}

func FuzzURI(f *testing.F) {
	f.Add("qemu+ssh://me:pw@[::1]:22/system?socket=/a%20b&name=qemu:///session")
	f.Fuzz(func(t *testing.T, text string) {
		u, err := parseURI(text)
		if err != nil {
			return
		}
		if again, err := parseURI(u.public); err == nil && (again.password != "" || again.name != u.name) {
			t.Errorf("%q is shown as %q", text, u.public)
		}
	})
}

const aliases = "# uri_aliases = [\"kvm=qemu:///commented\"]\r\nuri_aliases = [\r\n  \"kvm2=qemu:///other\", # \"kvm=no\"\r\n" +
	"  'kvm=qemu+ssh://[::1]/system?socket=/a',\r\n]\r\n"

func TestAliasFromLibvirtConf(t *testing.T) {
	c := newClient(t)
	c.write("libvirt.conf", aliases)
	if got := c.dialer("kvm").String(); got != "qemu+ssh://[::1]/system?socket=/a" {
		t.Errorf("the alias stands for %q", got)
	}
}

func FuzzAlias(f *testing.F) {
	f.Add(aliases)
	f.Fuzz(func(t *testing.T, conf string) {
		if got := lookUpAlias("kvm", conf); got != "kvm" && !strings.Contains(conf, "kvm=") {
			t.Errorf("%q came from nowhere", got)
		}
	})
}
