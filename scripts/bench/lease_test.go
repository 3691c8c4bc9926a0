package bench

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

const leasedGuest = `
resource "libvirt_volume" "root" {
  name   = "root"
  pool   = "NAME"
  source = %q
}
resource "libvirt_domain" "guest" {
  name   = "NAME"
  memory = 256
  disk { volume_id = libvirt_volume.root.id }
  network_interface {
    network_name   = "default"
    mac            = %q
    wait_for_lease = true
    %s
  }
}`

func BenchmarkLease(b *testing.B) {
	ours, classic := compare(b, *slowRuns, func(b *testing.B, p provider) figures { return afterLease(b, p, "") })
	fixed := medians(b, "fixed", *runs, func(b *testing.B) figures {
		return afterLease(b, thisProvider, fmt.Sprintf("addresses = [%q]", unleased(b)))
	})
	// A leased address is reserved before the create returns, for which libvirt reloads the network's firewall rules.
	reserving := medians(b, "virsh", *runs, func(b *testing.B) figures {
		update := func(verb string) {
			labtest.A.Virsh(b, "net-update", "--live", "--config", "default", verb, "ip-dhcp-host", "<host mac='52:54:00:00:00:01' ip='192.168.122.254'/>")
		}
		defer update("delete")
		return figures{"s": stopwatch(b, func() { update("add") })}
	})
	other := ""
	if classic != nil {
		other = "classic: " + seconds(classic["s"])
	}
	addRow("From a lease appearing to the create returning, 20 ms", seconds(ours["s"]), other, ours["s"], " s", atMost(0.5))
	addNote("… of which reserving the address", "", "virsh net-update: "+seconds(reserving["s"]), "")
	addRow("… with a fixed address, reserved beforehand", seconds(fixed["s"]), "", fixed["s"], " s", atMost(0.5))
}

func afterLease(b *testing.B, p provider, addresses string) figures {
	r := newRig(b, p)
	r.behind(wideArea)
	mac := fmt.Sprintf("52:54:00:%02x:%02x:%02x", rand.N(256), rand.N(256), rand.N(256))
	r.Config(leasedGuest, labtest.Guest(b, "tiny"), mac, addresses)
	leased := whenLeased(b.Context(), mac)
	_, ended := r.creation("libvirt_domain.guest")
	select {
	case at := <-leased:
		return figures{"s": ended.Sub(at).Seconds()}
	case <-time.After(time.Second):
		b.Fatal("the guest was created without a lease")
		return nil
	}
}

func unleased(b *testing.B) string {
	leases := labtest.A.Virsh(b, "net-dhcp-leases", "default")
	for host := 2; host < 254; host++ {
		if address := fmt.Sprint("192.168.122.", host); !strings.Contains(leases, address+"/") {
			return address
		}
	}
	b.Fatal("every address of the default network is leased")
	return ""
}

// whenLeased watches the file from which libvirt answers questions about the default network's leases.
func whenLeased(ctx context.Context, mac string) <-chan time.Time {
	leased := make(chan time.Time, 1)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			if leases, _ := os.ReadFile("/var/lib/libvirt/dnsmasq/virbr0.status"); bytes.Contains(leases, []byte(mac)) {
				leased <- time.Now()
				return
			}
		}
	}()
	return leased
}
