package acceptance

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const thisPlatform = runtime.GOOS + "_" + runtime.GOARCH

// A newcomer has an empty home outside the checkout, and no override that finds the provider for them.
type newcomer struct {
	*labtest.Workspace
	t    *testing.T
	home string
}

func newNewcomer(t *testing.T) newcomer {
	t.Helper()
	n := newcomer{labtest.NewWorkspace(t), t, t.TempDir()}
	n.Env = []string{"HOME=" + n.home, "TF_CLI_CONFIG_FILE=", "XDG_DATA_HOME=", "XDG_CONFIG_HOME=", "TF_PLUGIN_CACHE_DIR=",
		"MAKEFLAGS=", "checkout=" + labtest.Root(t)}
	// The lab has no network to fill these from.
	for _, name := range []string{"GOMODCACHE", "GOCACHE"} {
		n.Env = append(n.Env, name+"="+labtest.Run(t, "go", "env", name))
	}
	return n
}

// tryShell runs commands in the workspace, where "terraform" is the tool under test.
func (n newcomer) tryShell(script string) (string, error) {
	command := exec.Command("bash", "-ec", fmt.Sprintf("terraform() { %q \"$@\"; }\n%s", n.CLI, script))
	command.Dir, command.Env = n.Dir, n.Command().Env
	output, err := command.CombinedOutput()
	return string(output), err
}

func (n newcomer) shell(script string) string {
	n.t.Helper()
	output, err := n.tryShell(script)
	if err != nil {
		n.t.Fatalf("%s\n%v\n%s", script, err, output)
	}
	return output
}

// buildArchive runs make dist for this platform, and sets $archive. The key may be empty.
func (n newcomer) buildArchive(version, key string) string {
	n.t.Helper()
	if _, err := exec.LookPath("goreleaser"); err != nil {
		n.t.Fatal("goreleaser is not on PATH: run make test")
	}
	dist := n.t.TempDir()
	output := n.shell(fmt.Sprintf(`make -C "$checkout" dist VERSION=%s TARGETS=%s DIST=%q GPG_KEY=%q`, version, thisPlatform, dist, key))
	signatures, _ := filepath.Glob(filepath.Join(dist, "*.sig"))
	if unsigned := key == ""; strings.Contains(output, "not signed") != unsigned || (len(signatures) == 0) != unsigned {
		n.t.Fatalf("with the key %q, there are the signatures %q:\n%s", key, signatures, output)
	}
	archive := filepath.Join(dist, fmt.Sprintf("terraform-provider-libvirt_%s_%s.zip", version, thisPlatform))
	n.Env = append(n.Env, "archive="+archive)
	return archive
}

// makeKey makes a throw-away key in a keyring of its own, whose settings ask for signatures in text.
func (n newcomer) makeKey(user string) {
	n.t.Helper()
	if _, err := exec.LookPath("gpg"); err != nil {
		n.t.Fatal("gpg is not on PATH: run make test")
	}
	// The agent's socket goes there, so the path must be short.
	n.Env = append(n.Env, "GNUPGHOME="+labtest.ShortDir(n.t))
	n.t.Cleanup(func() { _, _ = n.tryShell("gpgconf --kill gpg-agent") })
	n.shell(fmt.Sprintf(`gpg --batch --passphrase '' --quick-generate-key %q rsa2048 sign
gpg --export >public.gpg
echo armor >"$GNUPGHOME/gpg.conf"`, user))
}

func (n newcomer) runFirstExample() {
	n.t.Helper()
	n.shell(`cp "$checkout"/examples/first-vm/main.tf .`)
	setVariables(n.Workspace, map[string]any{"name": n.Name, "image": labtest.Guest(n.t, "tiny")})
	n.Run("init")
	n.Apply()
	requireTinyGuestAt(n.t, n.OutputString("ip_address"))
	n.Destroy()
}

func TestInstallFromArchive(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	const key = "Release Key <release@example.invalid>"
	n.makeKey(key)
	output, err := n.tryShell(`make -C "$checkout" dist DIST="$PWD/unbuilt" GPG_KEY=other@example.invalid`)
	if _, statErr := os.Stat(filepath.Join(n.Dir, "unbuilt")); err == nil || statErr == nil {
		t.Fatalf("a wrong key should fail before the build:\n%s", output)
	}
	labtest.RequireText(t, output, "cannot sign with GPG_KEY=other@example.invalid")
	archive := n.buildArchive("1.2.3", key)

	release := strings.TrimSuffix(archive, thisPlatform+".zip")
	for _, file := range []string{archive, release + "manifest.json"} {
		sum := fmt.Sprintf("%x %s", sha256.Sum256([]byte(contentOf(t, file))), filepath.Base(file))
		labtest.RequireText(t, contentOf(t, release+"SHA256SUMS"), sum)
	}
	labtest.RejectText(t, contentOf(t, release+"SHA256SUMS.sig"), "BEGIN PGP")
	verify := fmt.Sprintf(`gpg --no-default-keyring --keyring ./public.gpg --status-fd 1 --verify %[1]q.sig %[1]q`, release+"SHA256SUMS")
	labtest.RequireText(t, n.shell(verify), "GOODSIG", key)

	n.shell(`make -C "$checkout" install ARCHIVE="$archive"`)
	installed := filepath.Join(n.home, ".terraform.d/plugins/terraform.local/local/libvirt/1.2.3", thisPlatform)
	// The directory holds the binary and nothing else: no loader, no library, no /etc.
	version := labtest.Run(t, "chroot", installed, "/terraform-provider-libvirt_v1.2.3", "-version")
	if version != "terraform-provider-libvirt 1.2.3" {
		t.Fatalf("-version printed %q", version)
	}
	n.runFirstExample()
}

func TestInstallFromClone(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	n.shell(`git clone --quiet "file://$checkout" ~/clone && make -C ~/clone install && rm -rf ~/clone`)
	n.runFirstExample()
}

func TestInstallSatisfiesAPinAndSparesOtherFiles(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	install := fmt.Sprintf(`"$checkout"/scripts/install --as dmacvicar/libvirt %q `, labtest.Provider(t))
	n.Env = append(n.Env, "classic="+filepath.Join(n.home,
		".terraform.d/plugins/registry.opentofu.org/dmacvicar/libvirt/0.7.6", thisPlatform, "terraform-provider-libvirt_v0.7.6"))
	n.shell(`mkdir -p "${classic%/*}"; echo classic >"$classic"; echo 'disable_checkpoint = true' >~/.terraformrc`)

	for arguments, complaint := range map[string]string{
		"--version 0.7.6":       "is another provider",
		"--version '~> 0.6.14'": "is not an exact version",
		"--as ../../libvirt":    "is not a provider address",
		"/etc/passwd":           "is not this provider",
	} {
		output, err := n.tryShell(install + arguments)
		if err == nil {
			t.Fatalf("%s should be refused:\n%s", arguments, output)
		}
		labtest.RequireText(t, output, complaint)
	}

	n.shell(install + "--version 0.6.14")
	n.WriteFile("main.tf", `terraform {
  required_providers {
    libvirt = { source = "dmacvicar/libvirt", version = "~> 0.6.14" }
  }
}`)
	labtest.RequireText(t, n.Run("init"), "dmacvicar/libvirt v0.6.14")
	labtest.RequireText(t, n.Run("providers", "schema", "-json"), `"max_parallel_restarts"`)

	n.shell(`make -C "$checkout" uninstall AS=dmacvicar/libvirt`)
	left := n.shell(`find ~/.terraform.d/plugins \( -type f -o -empty \) -exec cat {} +; cat ~/.terraformrc`)
	if left != "classic\ndisable_checkpoint = true\n" {
		t.Fatalf("uninstall should leave only what was there before, and left:\n%.200s", left)
	}
}

func TestDebugServesForReattaching(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	provider := exec.CommandContext(t.Context(), labtest.Provider(t), "-debug")
	provider.Env = append(os.Environ(), "PLUGIN_UNIX_SOCKET_DIR="+t.TempDir())
	stdout, err := provider.StdoutPipe()
	if err == nil {
		err = provider.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Wait() })

	for lines := bufio.NewScanner(stdout); w.Env == nil && lines.Scan(); {
		if _, setting, found := strings.Cut(lines.Text(), "TF_REATTACH_PROVIDERS="); found {
			w.Env = []string{"TF_REATTACH_PROVIDERS=" + strings.Trim(setting, "'")}
		}
	}
	w.WriteFile("cli.tfrc", "")
	w.WriteFile("main.tf", contentOf(t, filepath.Join(labtest.Root(t), "examples/provider/provider.tf")))
	w.Run("validate")
}
