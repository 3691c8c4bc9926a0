package acceptance

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

func requireBridgeFilter(t *testing.T) {
	t.Helper()
	labtest.Require(t)
	if on, _ := os.ReadFile("/proc/sys/net/bridge/bridge-nf-call-iptables"); string(on) != "1\n" {
		t.Skip("the kernel does not filter bridges; run modprobe br_netfilter before the lab starts")
	}
}

// staysOpen probes again after a success. Each time that libvirt sets up a NIC's rules, as for another test, it unhooks all NICs' for a moment.
func staysOpen(reaches func() bool) bool {
	for range 3 {
		if !reaches() {
			return false
		}
		time.Sleep(time.Second)
	}
	return true
}

func TestSecurityGroupFiltersRealTraffic(t *testing.T) {
	requireBridgeFilter(t)
	w, guest := domainWorkspace(t)
	subnet := labtest.Subnet(t)
	prefix := "fd00:" + strings.ReplaceAll(subnet, ".", ":") + "::"
	apply := func(rules string) {
		w.Config(tinyRoot(t) + fmt.Sprintf(`
resource "libvirt_network" "a" {
  name      = "NAME"
  addresses = ["%s.0/24", "%s/64"]
}
resource "libvirt_security_group" "g" {
  name = "NAME"
  %s
}
`, subnet, prefix, rules) + guestHCL(disksOn("root")+`
  memory = 256
  network_interface {
    network_id     = libvirt_network.a.id
    addresses      = ["`+subnet+`.11"]
    security_group = libvirt_security_group.g.name
    wait_for_lease = true
  }`)).Apply()
	}
	rule := func(block, port string) string {
		return fmt.Sprintf("%s {\nprotocol = \"tcp\"\nfrom_port = %s\ncidrs = [\"%s.0/24\", \"%s/64\"]\n}\n", block, port, subnet, prefix)
	}
	const patience = 2 * time.Second
	requireOnly := func(reaches func(host, port string) bool, host, open, closed string) {
		t.Helper()
		for _, address := range []string{subnet + "." + host, prefix + host} {
			soon(t, "port "+open+" of "+address+" opens", func() bool { return reaches(address, open) })
			if closed != "" && staysOpen(func() bool { return reaches(address, closed) }) {
				t.Fatalf("port %s of %s should be closed", closed, address)
			}
		}
	}
	inbound := func(host, port string) bool {
		conn, err := net.DialTimeout("tcp", net.JoinHostPort(host, port), patience)
		return err == nil && conn.Close() == nil
	}
	outbound := func(host, port string) bool {
		return guest.sh(fmt.Sprintf("timeout %.0f wget -qO- http://%s/", patience.Seconds(), net.JoinHostPort(host, port))) == "host"
	}
	first, second := serveOnHost(t), serveOnHost(t)

	apply(rule("ingress", "22"))
	pid := guest.pid()
	guest.sh("ip address add " + prefix + "11/64 dev eth0")
	requireOnly(inbound, "11", "22", "8080")
	requireOnly(outbound, "1", second, "")

	apply(rule("ingress", "8080") + rule("egress", first))
	guest.requirePID(pid)
	requireOnly(inbound, "11", "8080", "22")
	requireOnly(outbound, "1", first, second)
	w.Destroy()
}

// serveOnHost answers HTTP on every address of the lab's host.
func serveOnHost(t *testing.T) (port string) {
	t.Helper()
	listener, err := net.Listen("tcp", ":0")
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "host") }),
	}}
	server.Start()
	t.Cleanup(server.Close)
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
