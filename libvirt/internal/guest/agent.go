package guest

import (
	"context"
	"encoding/json"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/xmlgen"
)

// agentPatience bounds a question to the guest agent, which libvirt would wait on for ever.
const agentPatience = 10 * time.Second

// AddressesByMAC holds addresses under lower-case MACs.
type AddressesByMAC map[string][]netip.Addr

func (b AddressesByMAC) Of(nic xmlgen.NIC) []netip.Addr {
	mac, _ := xmlgen.ParseMAC(nic.MAC)
	return b[mac]
}

type agentArguments struct {
	Path   string `json:"path,omitempty"`
	Handle *int64 `json:"handle,omitempty"`
	Count  int    `json:"count,omitempty"`
}

// ReportedAddresses asks the agent or the host's ARP table. One that cannot answer knows no address.
func (g Guest) ReportedAddresses(ctx context.Context, source libvirt.DomainInterfaceAddressesSource) (AddressesByMAC, error) {
	read := session.Read[[]libvirt.DomainInterface]
	if source == libvirt.DomainInterfaceAddressesSrcAgent {
		read = session.SlowRead[[]libvirt.DomainInterface]
	}
	askCtx, cancel := context.WithTimeout(ctx, agentPatience)
	defer cancel()
	interfaces, err := read(askCtx, g.Host, func(l *libvirt.Libvirt) ([]libvirt.DomainInterface, error) {
		return l.DomainInterfaceAddresses(g.Handle, uint32(source), 0)
	})
	if askCtx.Err() != nil {
		return nil, ctx.Err()
	}
	// Older releases of libvirt cannot read the ARP table of newer kernels, and fail with "wrong nlmsg len".
	if source == libvirt.DomainInterfaceAddressesSrcArp && session.Is(err, libvirt.ErrInternalError) {
		return localARP(), nil
	}
	addresses := AddressesByMAC{}
	for _, device := range interfaces {
		for _, address := range device.Addrs {
			if ip, err := netip.ParseAddr(address.Addr); err == nil && len(device.Hwaddr) > 0 {
				mac := strings.ToLower(device.Hwaddr[0])
				addresses[mac] = append(addresses[mac], ip.WithZone(""))
			}
		}
	}
	return addresses, session.IgnoreRefusal(err)
}

// localARP reads this machine's ARP table, which helps if it is the host or shares a LAN with the guest.
func localARP() AddressesByMAC {
	const incomplete = "0x0"
	table, _ := os.ReadFile("/proc/net/arp") // other systems have none
	addresses := AddressesByMAC{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[2] != incomplete {
			if ip, err := netip.ParseAddr(fields[0]); err == nil {
				addresses[fields[3]] = append(addresses[fields[3]], ip)
			}
		}
	}
	return addresses
}

func (g Guest) ReadFile(ctx context.Context, path string) ([]byte, error) {
	const limit = 64 << 10
	handle, err := askAgent[int64](ctx, g, "guest-file-open", agentArguments{Path: path})
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = askAgent[struct{}](ctx, g, "guest-file-close", agentArguments{Handle: &handle}) }()
	read, err := askAgent[struct {
		Content []byte `json:"buf-b64"`
	}](ctx, g, "guest-file-read", agentArguments{Handle: &handle, Count: limit})
	return read.Content, err
}

func askAgent[T any](ctx context.Context, g Guest, command string, arguments agentArguments) (T, error) {
	return askAgentWithin[T](ctx, g, agentPatience, command, arguments)
}

func askAgentWithin[T any](ctx context.Context, g Guest, patience time.Duration, command string, arguments agentArguments) (T, error) {
	var reply struct{ Return T }
	request, err := json.Marshal(struct {
		Execute   string         `json:"execute"`
		Arguments agentArguments `json:"arguments"`
	}{command, arguments})
	if err != nil {
		return reply.Return, err
	}
	text, err := session.SlowRead(ctx, g.Host, func(l *libvirt.Libvirt) (libvirt.OptString, error) {
		return l.QEMUDomainAgentCommand(g.Handle, string(request), int32(patience.Seconds()), 0)
	})
	if err == nil && len(text) > 0 {
		err = json.Unmarshal([]byte(text[0]), &reply)
	}
	return reply.Return, err
}
