package transport

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"terraform-provider-libvirt/transport/sshconfig"
)

// systemSockets is where system daemons listen. Unlike /run, it is right on every host.
const systemSockets = "/var/run/libvirt"

// A machine is where the computer that runs the provider keeps its settings.
type machine struct {
	root                          bool
	home                          string
	libvirtConf, systemPKI        string
	systemSockets, sessionSockets string
	agent                         string
	ssh                           func() sshconfig.Local
}

func thisMachine() machine {
	home, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	m := machine{
		root: os.Geteuid() == 0, home: home, systemPKI: "/etc/pki", agent: os.Getenv("SSH_AUTH_SOCK"),
		libvirtConf:   filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "libvirt", "libvirt.conf"),
		systemSockets: systemSockets, sessionSockets: filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), cache), "libvirt"),
		ssh: sync.OnceValue(func() sshconfig.Local { return sshAccount(home) }),
	}
	if m.root {
		m.libvirtConf = "/etc/libvirt/libvirt.conf"
	}
	if runtime.GOOS == "windows" {
		m.agent = cmp.Or(m.agent, windowsPipes+"openssh-ssh-agent")
	}
	return m
}

// sshAccount takes the account's home, as ssh does, unless only HOME has an .ssh directory, as in many CI containers.
func sshAccount(home string) sshconfig.Local {
	local := sshconfig.Local{User: os.Getenv("USER"), Home: home, SystemDir: "/etc/ssh"}
	if account, err := user.Current(); err == nil {
		local.User = account.Username[strings.LastIndex(account.Username, `\`)+1:]
		if exists(filepath.Join(account.HomeDir, ".ssh")) || !exists(filepath.Join(home, ".ssh")) {
			local.Home = account.HomeDir
		}
	}
	if runtime.GOOS == "windows" {
		local.SystemDir = filepath.Join(os.Getenv("ProgramData"), "ssh")
	}
	return local
}

// path expands the variables and the leading ~/ of a path in a URI.
func (m machine) path(text string) string {
	if rest, found := strings.CutPrefix(text, "~/"); found {
		return filepath.Join(m.home, os.ExpandEnv(rest))
	}
	return os.ExpandEnv(text)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !os.IsNotExist(err)
}
