package seed

import (
	"strings"
	"testing"
	"time"
)

func TestBeforeHeader(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "",
		"#cloud-config\r\n":        "",
		"\nplain: text":            "",
		"\ufeff#cloud-config\n":    "a byte order mark (BOM)",
		"\r\n#cloud-config\r\n":    "a blank line",
		"\n  #!/bin/sh\n":          "a blank line",
		"  #cloud-config\n  a: b":  "indentation",
		"\n## template: jinja\n#c": "a blank line",
	} {
		if got := BeforeHeader(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestInstanceID(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "local-hostname: a": "", "[": "", "instance-id: web\r\n": "web", `{"instance-id": 7}`: "7", "\ufeffinstance-id: 'a b'": "a b",
	} {
		if got := InstanceID(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestSameText(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a: 1", "a: 1"}: true, {`{"a": 1, "b": []}` + "\n", `{"b":[],"a":1}`}: true,
		{"a: 1", "a: 1\n"}: false, {"", "null"}: false, {"{} a", "{} b"}: false, {"[9007199254740993]", "[9007199254740992]"}: false,
	} {
		if SameText(pair[0], pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func TestSimpleUserData(t *testing.T) {
	const keys = "ssh_authorized_keys:\n    - 'ssh-ed25519 AAAA a: #b'\n"
	const key = "ssh-ed25519 AAAA a: #b\n"
	for _, test := range []struct{ userData, key, want, failure string }{
		{"", "", "#cloud-config\n", ""},
		{"", key, "#cloud-config\n" + keys, ""},
		{"a:   yes\r\n", "", "#cloud-config\na:   yes\r\n", ""},
		{"\ufeffa: 1", "", "#cloud-config\na: 1", ""},
		{"\ufeff\n#cloud-config\na: 1", "", "#cloud-config\na: 1", ""},
		{"  #cloud-config\n  a: 1\n  b: 2", "", "#cloud-config\n  #cloud-config\n  a: 1\n  b: 2", ""},
		{"#cloud-config\nmode: 0644\nb: yes\n", key, "#cloud-config\nmode: 0644\nb: yes\n" + keys, ""},
		{"ssh_authorized_keys: [mine]", key, "#cloud-config\nssh_authorized_keys: [mine]", ""},
		{"#!/bin/sh\necho: [", "", "#!/bin/sh\necho: [", ""},
		{"#!/bin/sh\n", key, "", "only be merged into #cloud-config"},
		{"a: *secret", "", "", "not valid YAML"},
		{"- secret", key, "", "must be a YAML mapping"},
	} {
		got, err := Simple{UserData: test.userData, SSHKey: test.key}.NoCloud(time.Now())
		if got.UserData != test.want || (err != nil) != (test.failure != "") {
			t.Errorf("%q: got %q, %v", test.userData, got.UserData, err)
		}
		if err != nil && (!strings.Contains(err.Error(), test.failure) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q: %v", test.userData, err)
		}
	}
}

func TestSimpleMetaData(t *testing.T) {
	got, err := Simple{Hostname: "a\nb: c"}.NoCloud(time.Unix(0, 5))
	if want := "instance-id: created-at-19700101T000000.000000005Z\nlocal-hostname: |-\n    a\n    b: c\n"; err != nil || got.MetaData != want {
		t.Fatalf("got %q, %v", got.MetaData, err)
	}
}
