package sshconfig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func localWith(t *testing.T, files map[string]string) Local {
	t.Helper()
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	l := Local{User: account.Username, Home: t.TempDir(), SystemDir: t.TempDir()}
	for name, text := range files {
		path := l.userFile(name)
		if system, found := strings.CutPrefix(name, "system/"); found {
			path = filepath.Join(l.SystemDir, system)
		}
		text = strings.ReplaceAll(text, "DIR", l.userFile(""))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func resolve(t *testing.T, l Local, d Destination) *Host {
	t.Helper()
	h, err := l.Resolve(d)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// requireSameAsSSH compares with what ssh -G prints for the user's file.
func requireSameAsSSH(t *testing.T, l Local, d Destination) {
	t.Helper()
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("needs OpenSSH's ssh, as the reference")
	}
	arguments := []string{"-G", "-F", l.userFile("config")}
	for option, value := range map[string]string{"-l": d.User, "-p": d.Port} {
		if value != "" {
			arguments = append(arguments, option, value)
		}
	}
	output, err := exec.Command("ssh", append(arguments, d.Host)...).Output()
	config, _ := os.ReadFile(l.userFile("config"))
	if err != nil {
		t.Fatalf("ssh -G: %v\n%s", err, config)
	}
	printed := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		// ssh also prints its default files, which lie in the real home.
		if keyword, value, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.HasPrefix(value, "~/.ssh/id_") {
			printed[keyword] = append(printed[keyword], value)
		}
	}

	h := resolve(t, l, d)
	ours := map[string]string{
		"hostname": h.HostName, "user": h.User, "port": h.Port, "hostkeyalias": h.HostKeyAlias,
		"identityfile": strings.Join(h.IdentityFiles, "|"), "certificatefile": strings.Join(h.CertificateFiles, "|"),
		"identitiesonly": map[bool]string{true: "yes", false: "no"}[h.IdentitiesOnly],
		"identityagent":  strings.TrimPrefix(h.IdentityAgent, "SSH_AUTH_SOCK"), "proxyjump": h.ProxyJump, "proxycommand": h.ProxyCommand,
		"stricthostkeychecking": string(h.StrictHostKeyChecking), "connecttimeout": fmt.Sprint(h.ConnectTimeout.Seconds()),
		"userknownhostsfile": strings.Join(h.UserKnownHostsFiles, " "),
	}
	if strings.HasPrefix(ours["userknownhostsfile"], l.Home) {
		delete(ours, "userknownhostsfile")
	}
	spelling := map[string]map[string]string{
		"stricthostkeychecking": {"ask": "yes", "true": "yes", "false": "no"}, "connecttimeout": {"none": "0"},
	}
	for keyword, got := range ours {
		want := strings.Join(printed[keyword], "|")
		if other, found := spelling[keyword][want]; found {
			want = other
		}
		if got != want {
			t.Fatalf("for %+v, %s is %q, and ssh has %q, in:\n%s", d, keyword, got, want, config)
		}
	}
}

const sample = `Include DIR/conf.d/* DIR/absent
Host web db.* !db.old
  HostName %h.Example.COM # the comment is no part of it
  IdentityFile "/keys/with space"
  UserKnownHostsFile /known/%h-%p-%r-%n-%k-%u-%i-%L-%% /known/b
  ProxyJump jump@bastion:2200,inner
Match host *.example.com user deploy
  Port 2022
  CertificateFile /keys/cert
Match originalhost web,other !user root
  IdentitiesOnly yes
Match exec false
  User never
Host other
  Include DIR/nested
  ConnectTimeout 1m30
  ProxyCommand nc "a b" 22
Match all
  User fallback
  IdentityFile /keys/last
  StrictHostKeyChecking accept-new
  SomethingNewer yes
`

func sampleFiles(config string) map[string]string {
	return map[string]string{
		"config": "IgnoreUnknown SomethingNewer\n" + config, "nested": "IdentityAgent /agent\nHost nothing\nPort 1",
		"conf.d/a": "Host db.new\nUser deploy\nHostKeyAlias DB", "conf.d/b": "Host db.*\nUser second", "conf.d/.hidden": "User hidden",
	}
}

var sampleDestinations = []Destination{
	{Host: "web"}, {Host: "web", User: "deploy"}, {Host: "web", User: "root", Port: "7"},
	{Host: "db.new"}, {Host: "db.old"}, {Host: "other"}, {Host: "WEB"}, {Host: "fd00::1"},
}

func TestSampleAgreesWithSSH(t *testing.T) {
	l := localWith(t, sampleFiles(sample))
	for _, d := range sampleDestinations {
		requireSameAsSSH(t, l, d)
	}
}

func TestRandomFilesAgreeWithSSH(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	patterns := func(separator string) string {
		return pick("a", "b*", "*", "?", "real", "!a") + pick("", separator+"bb", separator+"!bb", separator+"*l")
	}
	for range 60 {
		var config strings.Builder
		for range 14 {
			line := pick("Host "+patterns(" "), "Match host "+patterns(","), "Match originalhost "+patterns(",")+" user "+pick("u", "v"),
				"Match !user u", "Match all", "HostName "+pick("real", "%hl"), "User "+pick("u", `"v"`), "Port "+pick("1", "022"),
				"IdentityFile "+pick("/a", `'/b c'`, `/d\ e`), "ProxyJump "+pick("none", "j"), "ProxyCommand "+pick("none", "nc j 22"),
				"StrictHostKeyChecking "+pick("No", "off", "YES", "ask"), "IdentitiesOnly "+pick("Yes", "no"), "# Port 9")
			keyword, rest, _ := strings.Cut(line, " ")
			config.WriteString(pick("", "\t", "  ") + pick(keyword, strings.ToUpper(keyword)) + pick(" ", "\t", "=", " = ") + rest + pick("\n", "\r\n", " \n\n"))
		}
		requireSameAsSSH(t, localWith(t, map[string]string{"config": config.String()}), Destination{Host: pick("a", "bb", "c"), User: pick("", "", "u")})
	}
}

func TestEditorsChangeNothing(t *testing.T) {
	l := localWith(t, sampleFiles(sample))
	original, _ := ReadText(l.userFile("config"))
	original = strings.TrimPrefix(original, "IgnoreUnknown SomethingNewer\n")
	var want []*Host
	for _, text := range []string{
		original, "\ufeff" + original, strings.ReplaceAll(original, "\n", "\r"), strings.ReplaceAll(original, "\n", "\r\n"),
		"\xfe\xff\x00" + strings.Join(strings.Split(original, ""), "\x00"),
		"\xff\xfe" + strings.Join(strings.Split(original, ""), "\x00") + "\x00",
	} {
		if err := os.WriteFile(l.userFile("config"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var got []*Host
		for _, d := range sampleDestinations {
			got = append(got, resolve(t, l, d))
		}
		if want == nil {
			want = got
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%.20q: %s", text, diff)
		}
	}
}

func TestSystemFileTokensAndRelativeIncludes(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	l := localWith(t, map[string]string{
		"config":            "Include mine\nMatch tagged x\nPort 1\nMatch final all\nPort 2",
		"mine":              "Port 3\nIdentityFile ~/%h\nIdentityFile ${KEYS}/%r\nIdentityAgent $KEYS\nProxyCommand nc %h %p ${KEYS}",
		"system/ssh_config": "Include theirs", "system/theirs": "Port 4\nConnectTimeout 5\nIdentityFile %d/last",
	})
	h := resolve(t, l, Destination{Host: "kvm"})
	if h.Address() != "kvm:3" || h.User != l.User || h.ConnectTimeout != 5*time.Second || h.Agent("usual") != "/keys" ||
		h.ProxyCommand != "nc kvm 3 ${KEYS}" || !slices.Equal(h.IdentityFiles, []string{l.Home + "/kvm", "/keys/" + l.User, l.Home + "/last"}) {
		t.Errorf("got %+v", h)
	}
}

func TestRoute(t *testing.T) {
	l := localWith(t, map[string]string{"config": "Host kvm\nProxyJump a,ssh://me@b:2,[::1]\nHost a b\nProxyJump %r@edge\nUser ops"})
	route, err := l.Route(Destination{Host: "kvm", User: "root"})
	var got []string
	for _, h := range route {
		got = append(got, h.User+"@"+h.Address())
	}
	if want := []string{"ops@edge:22", "ops@a:22", "me@b:2", l.User + "@[::1]:22", "root@kvm:22"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the route is %q: %v", got, err)
	}
}

func TestHostKeyAlgorithms(t *testing.T) {
	for setting, want := range map[string]string{"": "a b1 b2", "+b1": "a b1 b2", "-b*": "a", "^b2": "b2 a b1", "b?,unknown,a": "b1 b2 a"} {
		if got := (&Host{HostKeyAlgorithms: setting}).HostKeyAlgorithmsFrom([]string{"a", "b1", "b2"}); strings.Join(got, " ") != want {
			t.Errorf("%q gave %q", setting, got)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for config, want := range map[string]string{
		"\nPort 0":                    `config line 2: port: "0" is not a port`,
		`Host "kvm`:                   "config line 1: host: a quote is not closed",
		"HostName":                    "the value is missing",
		"StrictHostKeyChecking maybe": `"maybe" is not one of its values`,
		"ConnectTimeout soon":         "not a time",
		"IdentityFile /%z":            `"%z" is not a token`,
		"Include config":              "does a file include itself?",
		"ProxyJump bastion":           "ProxyJump loops through bastion",
		"ProxyJump a,,b":              "is not a list",
		"ProxyCommand nc %h %r":       `%r is "a;b", which a shell would not take as plain text`,
	} {
		if _, err := localWith(t, map[string]string{"config": config}).Route(Destination{Host: "kvm", User: "a;b"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave: %v", config, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(strings.ReplaceAll(sample, "Include", "#"))
	f.Fuzz(func(t *testing.T, text string) {
		r := Local{User: "me"}.newReader(Destination{Host: "web", User: "given"})
		// At this depth an Include reads nothing from the machine.
		if r.readText(text, "config", "", maxIncludeDepth) != nil {
			return
		}
		if h, err := r.host(); err == nil && (h.User != "given" || h.Port == "") {
			t.Errorf("got %+v", h)
		}
	})
}

func TestUTF16WithAStrayNewlineStillReads(t *testing.T) {
	text := "\xff\xfe" + strings.Join(strings.Split("Port 2222", ""), "\x00") + "\x00\n"
	if host := resolve(t, localWith(t, map[string]string{"config": text}), Destination{Host: "a"}); host.Port != "2222" {
		t.Errorf("the port is %q", host.Port)
	}
}
