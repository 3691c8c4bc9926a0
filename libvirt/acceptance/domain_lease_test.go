package acceptance

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// A child of dnsmasq records leases after the guest has them, and on a busy disk seconds after.
func TestLateLeaseDoesNotLeaveTheOldAddress(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	config := func(addresses string) *labtest.Workspace {
		return w.Config(tinyRoot(t) + natHCL("a", subnet) + guestHCL(disksOn("root")+`
  memory = 256
  network_interface {
    network_id     = libvirt_network.a.id
    wait_for_lease = true
    `+addresses+`
  }`) + `output "ip" { value = libvirt_domain.vm.ip_address }`)
	}
	config(`addresses = ["` + subnet + `.8"]`).Apply()

	dnsmasq := strings.TrimSpace(labtest.Run(t, "cat", "/run/libvirt/network/"+w.Name+"-a.pid"))
	recorder, err := strconv.Atoi(strings.TrimSpace(labtest.Run(t, "pgrep", "--parent", dnsmasq)))
	if err != nil {
		t.Fatal(err)
	}
	resume := sync.OnceFunc(func() { _ = syscall.Kill(recorder, syscall.SIGCONT) })
	defer resume()
	if err := syscall.Kill(recorder, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	apply := startApply(t, config(`addresses = ["`+subnet+`.9"]`))
	soon(t, "the guest has its new address", func() bool {
		table, _ := os.ReadFile("/proc/net/arp")
		return strings.Contains(string(table), subnet+".9 ")
	})
	// The provider reads the ARP table once a second.
	time.Sleep(3 * time.Second)
	resume()
	if err := apply.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, apply.output)
	}
	if got := w.OutputString("ip"); got != subnet+".9" {
		t.Errorf("ip_address is %q", got)
	}
	w.RequireEmptyPlan()
	w.Destroy()
}

// The guest has no system, so the entry is all there is, as it is between dnsmasq's offer and the guest's answer.
func TestARPEntryOfAnOfferDoesNotEndTheWait(t *testing.T) {
	w, _ := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	w.Env = append(w.Env, "TMPDIR="+labtest.TempDir(t))
	announceGuest(t, subnet)
	w.Config(waitingGuest(subnet, "memory = 64\ntimeouts { create = \"9s\" }")).ApplyFails("wait_for_lease")
	w.Destroy()
}
