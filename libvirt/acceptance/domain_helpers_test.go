package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/beevik/etree"

	"terraform-provider-libvirt/scripts/labtest"
)

// A vm is a domain on a host, seen through virsh.
type vm struct {
	t    *testing.T
	host labtest.Host
	name string
}

func (v vm) virsh(command string, args ...string) string {
	v.t.Helper()
	return v.host.Virsh(v.t, append([]string{command, v.name}, args...)...)
}

// pid is QEMU's process ID, or "" if the guest is off.
func (v vm) pid() string {
	file := "/run/libvirt/qemu/" + v.name + ".pid"
	if v.host == labtest.Whole {
		pid, _ := labtest.TryOnWholeHost("cat " + file)
		return pid
	}
	content, _ := os.ReadFile(file)
	return strings.TrimSpace(string(content))
}

func (v vm) requirePID(want string) {
	v.t.Helper()
	if got := v.pid(); got != want || want == "" {
		v.t.Fatalf("QEMU's process ID is %q, and was %q", got, want)
	}
}

func (v vm) requireState(want string) {
	v.t.Helper()
	if got := v.virsh("domstate"); got != want {
		v.t.Fatalf("the guest is %s, not %s", got, want)
	}
}

func (v vm) stored() domainXML { return parseDomainXML(v.t, v.virsh("dumpxml", "--inactive")) }
func (v vm) live() domainXML   { return parseDomainXML(v.t, v.virsh("dumpxml")) }

// both checks the live and the stored XML alike.
func (v vm) both(paths ...string) {
	v.t.Helper()
	// QEMU announces a balloon's size at most once a second, and the live XML follows that.
	const balloon = "currentMemory"
	if at := slices.IndexFunc(paths, func(path string) bool { return strings.HasPrefix(path, balloon) }); at >= 0 {
		soon(v.t, "the live XML has "+paths[at], func() bool { return v.live().root.FindElement(paths[at]) != nil })
	}
	v.live().require(paths...)
	v.stored().require(paths...)
}

// sh runs a script in the guest, through its agent, and returns what it printed.
func (v vm) sh(script string) string {
	v.t.Helper()
	quoted, _ := json.Marshal(script)
	var reply struct {
		Return struct {
			PID    int
			Exited bool
			Output []byte `json:"out-data"`
		}
	}
	ask := func(request string) bool {
		output, err := v.host.TryVirsh("qemu-agent-command", v.name, request)
		return err == nil && json.Unmarshal([]byte(output), &reply) == nil
	}
	soon(v.t, "the agent answers", func() bool {
		return ask(fmt.Sprintf(`{"execute":"guest-exec","arguments":{"path":"/bin/sh","arg":["-c",%s],"capture-output":true}}`, quoted))
	})
	status := fmt.Sprintf(`{"execute":"guest-exec-status","arguments":{"pid":%d}}`, reply.Return.PID)
	soon(v.t, "the script ends", func() bool { return ask(status) && reply.Return.Exited })
	return strings.TrimSpace(string(reply.Return.Output))
}

// prints waits until a script prints the text, because a guest notices new hardware in its own time.
func (v vm) prints(script, want string) {
	v.t.Helper()
	soon(v.t, fmt.Sprintf("%q prints %q", script, want), func() bool { return v.sh(script) == want })
}

func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type domainXML struct {
	t    *testing.T
	text string
	root *etree.Element
}

func parseDomainXML(t *testing.T, text string) domainXML {
	t.Helper()
	document := etree.NewDocument()
	if err := document.ReadFromString(text); err != nil {
		t.Fatal(err)
	}
	return domainXML{t, text, document.Root()}
}

// require checks that each path finds an element, or none if it starts with "!".
func (x domainXML) require(paths ...string) {
	x.t.Helper()
	for _, path := range paths {
		path, absent := strings.CutPrefix(path, "!")
		if (x.root.FindElement(path) == nil) != absent {
			x.t.Fatalf("%s should be found: %v, in\n%s", path, !absent, x.text)
		}
	}
}

// at returns the XML of the elements at a path.
func (x domainXML) at(path string) string {
	x.t.Helper()
	x.require(path)
	var text strings.Builder
	for _, element := range x.root.FindElements(path) {
		element.WriteTo(&text, new(etree.WriteSettings))
	}
	return text.String()
}

// domainWorkspace returns a workspace and the guest named after it.
func domainWorkspace(t *testing.T) (*labtest.Workspace, vm) {
	t.Helper()
	t.Parallel()
	w := labtest.NewWorkspace(t)
	return w, vm{t, labtest.A, w.Name}
}

// wholeHostWorkspace is domainWorkspace on the emulated host, but not parallel: a guest's timer
// takes a third of that host's CPU, so guests that boot together hardly move.
func wholeHostWorkspace(t *testing.T) (*labtest.Workspace, vm) {
	t.Helper()
	w := labtest.NewWholeHostWorkspace(t)
	return w, vm{t, labtest.Whole, w.Name}
}

// tinyRoot is the volume libvirt_volume.root, which boots the tiny guest.
func tinyRoot(t *testing.T) string {
	t.Helper()
	return fmt.Sprintf(`
resource "libvirt_volume" "root" {
  name   = "NAME-root"
  source = %q
}
`, labtest.Guest(t, "tiny"))
}

// guestHCL is libvirt_domain.vm, named after the workspace.
func guestHCL(body string) string {
	return "resource \"libvirt_domain\" \"vm\" {\n  name = \"NAME\"\n  type = \"qemu\"\n" + body + "\n}\n"
}

// kvmGuestHCL is guestHCL with the default type, and with time for a KVM that is itself emulated.
func kvmGuestHCL(body string) string {
	return strings.Replace(guestHCL(body), `type = "qemu"`, `timeouts { create = "30m" }`, 1)
}

func blankVolumes(names ...string) (hcl string) {
	for _, name := range names {
		hcl += fmt.Sprintf("resource \"libvirt_volume\" %q {\n  name = \"NAME-%[1]s\"\n  size = 8388608\n}\n", name)
	}
	return hcl
}

// noNetworkBoot is a disk without a system. With no disk at all, the firmware would ask for DHCP to boot from the network.
const noNetworkBoot = "disk {\nfile = \"/usr/share/seabios/bios.bin\"\nreadonly = true\n}\n"

func disksOn(names ...string) (hcl string) {
	for _, name := range names {
		hcl += fmt.Sprintf("  disk { volume_id = libvirt_volume.%s.id }\n", name)
	}
	return hcl
}

func seedHCL(userData string) string {
	return fmt.Sprintf("resource \"libvirt_cloudinit_disk\" \"seed\" {\n  name = \"NAME-seed.iso\"\n  user_data = %q\n}\n", userData)
}

func natHCL(label, subnet string) string {
	return fmt.Sprintf("resource \"libvirt_network\" %q {\n  name = \"NAME-%[1]s\"\n  mode = \"none\"\n  addresses = [\"%s.0/24\"]\n}\n", label, subnet)
}

func diskPath(w *labtest.Workspace, name string) string {
	return fmt.Sprintf("devices/disk/source[@file='/var/lib/libvirt/images/%s-%s']", w.Name, name)
}

// plannedRestart returns the restart_reasons of the plan for libvirt_domain.vm, which must be an update.
func plannedRestart(t *testing.T, w *labtest.Workspace) string {
	t.Helper()
	w.Run("plan", "-out=plan")
	output, err := w.Command("show", "-json", "plan").Output()
	var plan struct {
		Changes []struct {
			Address string
			Change  struct {
				Actions []string
				After   struct {
					Reasons []string `json:"restart_reasons"`
				}
			}
		} `json:"resource_changes"`
	}
	if err != nil || json.Unmarshal(output, &plan) != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, c := range plan.Changes {
		if c.Address == "libvirt_domain.vm" && c.Change.Actions[0] == "update" {
			return strings.Join(c.Change.After.Reasons, " ")
		}
	}
	t.Fatalf("the plan does not update the guest: %s", w.Run("show", "plan"))
	return ""
}

// applyAnnouncing applies a plan that must announce exactly these reasons for a restart.
func applyAnnouncing(t *testing.T, w *labtest.Workspace, reasons string) string {
	t.Helper()
	if got := plannedRestart(t, w); got != reasons {
		t.Fatalf("the plan announces a restart for %q, not %q", got, reasons)
	}
	output := w.Run("apply", "plan")
	w.RequireEmptyPlan()
	return output
}

// A runningApply is an apply that the test can signal, together with its provider.
type runningApply struct {
	*exec.Cmd
	output *strings.Builder
}

func startApply(t *testing.T, w *labtest.Workspace, args ...string) runningApply {
	t.Helper()
	apply := runningApply{w.Command(append([]string{"apply", "-auto-approve"}, args...)...), new(strings.Builder)}
	apply.Stdout, apply.Stderr, apply.SysProcAttr = apply.output, apply.output, &syscall.SysProcAttr{Setpgid: true}
	if err := apply.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if apply.ProcessState == nil {
			apply.signal(syscall.SIGKILL)
			_ = apply.Wait()
		}
	})
	return apply
}

func (a runningApply) signal(signal syscall.Signal) { _ = syscall.Kill(-a.Process.Pid, signal) }

// fails waits for the apply, which must fail, and returns what it printed.
func (a runningApply) fails(t *testing.T) string {
	t.Helper()
	if a.Wait() == nil {
		t.Fatalf("the apply should fail:\n%s", a.output)
	}
	return a.output.String()
}
