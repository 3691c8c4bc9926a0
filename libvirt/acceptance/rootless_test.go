package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestRootlessGuestIsReachableOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	user := labtest.NewUser(t)
	session, w := user.StartSession(t), labtest.NewWorkspace(t)
	port := labtest.FreePort(t)

	images := filepath.Join(user.Home, "images")
	w.Config(fmt.Sprintf(`
provider "libvirt" { uri = %q }
resource "libvirt_pool" "home" {
  name = "NAME"
  type = "dir"
  target { path = %q }
}
resource "libvirt_volume" "root" {
  name   = "NAME-root"
  pool   = libvirt_pool.home.name
  source = %q
}
`, session, images, labtest.Guest(t, "tiny"))+guestHCL(disksOn("root")+fmt.Sprintf(`
  memory = 256
  network_interface {
    user = true
    port_forward {
      host_port  = %s
      guest_port = 8080
    }
  }
  wait_for { port = 8080 }`, port))).Run("apply", "-auto-approve")

	// There is no second try: the apply has waited for the guest, not just for the forward.
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%s/", port))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	labtest.RequireText(t, string(page), "tiny guest")
	listening := labtest.Run(t, "ss", "-Hltn", fmt.Sprintf("sport = :%s", port))
	if fields := strings.Fields(listening); len(fields) != 5 || fields[3] != fmt.Sprintf("127.0.0.1:%s", port) {
		t.Fatalf("the forward is not on loopback alone:\n%s", listening)
	}
	labtest.RequireText(t, labtest.Run(t, "stat", "-c", "%U", filepath.Join(images, w.Name+"-root")), user.Name)
	labtest.A.RequireNothing(t, w.Name)
	if labtest.IsDebian13() {
		vm{t, session, w.Name}.both("devices/interface/backend[@type='passt']", "!commandline")
	}
	if guests := session.Virsh(t, "list", "--all", "--name"); guests != w.Name {
		t.Errorf("the trial of passt left a guest: %s", guests)
	}

	w.RequireEmptyPlan()
	w.Run("destroy", "-auto-approve")
	session.RequireNothing(t, w.Name)
	if _, err := os.Stat(images); err == nil {
		t.Fatalf("%s was left", images)
	}
}

func TestWaitForPortThroughSSH(t *testing.T) {
	p := newHostPair(t)
	subnet := labtest.Subnet(t)
	p.Config("provider \"libvirt\" { uri = \"qemu+ssh://kvm-b/system\" }\n"+tinyRoot(t)+natHCL("lan", subnet)+guestHCL(disksOn("root")+`
  memory = 256
  network_interface { network_id = libvirt_network.lan.id }
  wait_for { port = 8080 }`)+`output "address" { value = libvirt_domain.vm.ip_address }`).Run("apply", "-auto-approve")
	labtest.RequireText(t, p.OutputString("address"), subnet+".")
	// This host has no route to the guest, so the wait went through the tunnel.
	labtest.RejectText(t, labtest.Run(t, "ip", "route"), subnet+".", "default via")
	p.destroy()
}
