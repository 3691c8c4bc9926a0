package network

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/digitalocean/go-libvirt"

	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/scripts/labtest"
	"terraform-provider-libvirt/transport"
	"terraform-provider-libvirt/xmlgen"
)

// Procedures that change a network, by their numbers in remote_protocol.x.
const (
	callCreate      = 39
	callDefine      = 41
	callDestroy     = 42
	callUpdate      = 291
	callSetMetadata = 444
)

func connect(t *testing.T, uri string) *Host {
	t.Helper()
	dialer, err := transport.New(uri, transport.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return NewHost(session.New(dialer))
}

// A sharedNetwork is edited through a relay, while a neighbour, who shares no lock with the editor, reserves addresses in it.
type sharedNetwork struct {
	t                 *testing.T
	relay             *labtest.Relay
	editor, neighbour *Host
	spec              xmlgen.Network
	name, subnet      string
	// withGuests makes each reservation that of a guest, which records it.
	withGuests bool

	mu   sync.Mutex
	made int
	held []xmlgen.Reservation
}

func newSharedNetwork(t *testing.T) *sharedNetwork {
	t.Helper()
	labtest.Require(t)
	n := &sharedNetwork{t: t, subnet: labtest.Subnet(t), neighbour: connect(t, string(labtest.A))}
	name := labtest.Name(t)
	t.Cleanup(func() { labtest.A.Sweep(t, name) })
	n.name = name
	n.relay = labtest.NewRelay(t, "/run/libvirt/libvirt-sock", labtest.Link{})
	n.editor = connect(t, n.relay.TCPURI())
	n.spec = xmlgen.Network{Name: name, Mode: "open", Bridge: name, Addresses: []string{n.subnet + ".0/24"}}
	if err := Create(t.Context(), n.editor, n.spec, false, "", func(string) {}); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n *sharedNetwork) reserve(ctx context.Context) error {
	n.made++
	r := xmlgen.Reservation{
		Network: n.name, MAC: fmt.Sprintf("52:54:00:00:02:%02x", n.made),
		IP: fmt.Sprintf("%s.%d", n.subnet, 10+n.made), Name: fmt.Sprintf("%s-%d", n.name, n.made),
	}
	n.held = append(n.held, r)
	if n.withGuests {
		if err := n.neighbour.Write(ctx, func(l *libvirt.Libvirt) error {
			_, err := l.DomainDefineXML(fmt.Sprintf(`<domain type="qemu"><name>%s</name><memory>65536</memory><os><type>hvm</type></os>
				<metadata><tf:managed xmlns:tf=%q><tf:reservation network=%q mac=%q ip=%q name=%[1]q/></tf:managed></metadata></domain>`,
				r.Name, xmlgen.MarkNamespace, r.Network, r.MAC, r.IP))
			return err
		}, nil); err != nil {
			return err
		}
	}
	return Reserve(ctx, n.neighbour, r)
}

func (n *sharedNetwork) releaseOldest(ctx context.Context) error {
	r := n.held[0]
	n.held = n.held[1:]
	err := Unreserve(ctx, n.neighbour, r)
	if err == nil && n.withGuests {
		_, err = labtest.A.TryVirsh("undefine", r.Name)
	}
	return err
}

// interfere has the neighbour make one reservation and remove another just before each of the editor's writes.
func (n *sharedNetwork) interfere() {
	if err := errors.Join(n.reserve(n.t.Context()), n.reserve(n.t.Context())); err != nil {
		n.t.Fatal(err)
	}
	n.relay.HoldCalls(func(procedure uint32) {
		if !slices.Contains([]uint32{callCreate, callDefine, callDestroy, callUpdate, callSetMetadata}, procedure) {
			return
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		if err := n.reserve(n.t.Context()); err != nil {
			n.t.Errorf("reserving before call %d: %v", procedure, err)
		}
		if err := n.releaseOldest(n.t.Context()); err != nil {
			n.t.Errorf("releasing before call %d: %v", procedure, err)
		}
	})
}

func (n *sharedNetwork) onceBefore(call uint32, meanwhile func() error) {
	once := sync.OnceFunc(func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if err := meanwhile(); err != nil {
			n.t.Error(err)
		}
	})
	n.relay.HoldCalls(func(procedure uint32) {
		if procedure == call {
			once()
		}
	})
}

func (n *sharedNetwork) edit(mayRestart bool, change func(*xmlgen.Network)) error {
	wanted := n.spec
	change(&wanted)
	_, err := Update(n.t.Context(), n.editor, Change{ID: n.name, Prior: State{Spec: n.spec}, Wanted: wanted}, false, mayRestart)
	if err == nil {
		n.spec = wanted
	}
	return err
}

var neighboursEntry = regexp.MustCompile(`<host mac='52:54:00:00:02:..' name='[^']*' ip='([^']*)'`)

// check requires exactly the neighbour's reservations, stored and live.
func (n *sharedNetwork) check() {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	for definition, args := range map[string][]string{"live": nil, "stored": {"--inactive"}} {
		var found, lost []string
		for _, match := range neighboursEntry.FindAllStringSubmatch(labtest.A.Virsh(n.t, append([]string{"net-dumpxml", n.name}, args...)...), -1) {
			found = append(found, match[1])
		}
		for _, r := range n.held {
			if at := slices.Index(found, r.IP); at >= 0 {
				found = slices.Delete(found, at, at+1)
			} else {
				lost = append(lost, r.IP)
			}
		}
		if len(lost)+len(found) > 0 {
			n.t.Errorf("%s: of %d reservations, %d are lost %v and %d came back %v", definition, n.made, len(lost), lost, len(found), found)
		}
	}
}

func (n *sharedNetwork) dnsHost(last int) func(*xmlgen.Network) {
	return func(spec *xmlgen.Network) {
		spec.DNS.Hosts = []xmlgen.DNSHost{{IP: fmt.Sprintf("%s.%d", n.subnet, 200+last%50), Hostname: "db"}}
	}
}

func (n *sharedNetwork) dhcpHost(last int) func(*xmlgen.Network) {
	return func(spec *xmlgen.Network) {
		spec.DHCP.Hosts = []xmlgen.Reservation{{MAC: "52:54:00:00:01:00", IP: fmt.Sprintf("%s.%d", n.subnet, 200+last%50)}}
	}
}

func domainName(number int) func(*xmlgen.Network) {
	return func(spec *xmlgen.Network) { spec.Domain = fmt.Sprintf("d%d.test", number) }
}

func TestEditsKeepWhatOthersReserveMeanwhile(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	n.interfere()
	for _, step := range []struct {
		name       string
		mayRestart bool
		change     func(*xmlgen.Network)
		want       string
	}{
		{"a DNS record", false, n.dnsHost(1), "<hostname>db</hostname>"},
		{"a declared reservation", false, n.dhcpHost(2), n.subnet + ".202</tf:declared>"},
		{"the end of the mark", false, func(spec *xmlgen.Network) { spec.DHCP.Hosts = nil }, "</uuid> <forward"},
		{"a deferred restart", false, domainName(1), "deferred="},
		{"a restart", true, domainName(2), "d2.test"},
	} {
		t.Log(step.name)
		if err := n.edit(step.mayRestart, step.change); err != nil {
			t.Fatal(err)
		}
		n.check()
		labtest.RequireText(t, labtest.A.Virsh(t, "net-dumpxml", "--inactive", n.name), step.want)
	}
}

// A stopped network has no running definition to tell what a redefinition overwrote.
func TestRollbackAndStartKeepWhatGuestsReserveMeanwhile(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	n.withGuests = true
	n.interfere()
	err := n.edit(true, func(spec *xmlgen.Network) { spec.Options = []xmlgen.DnsmasqOption{{Name: "no-such-option"}} })
	labtest.RequireText(t, fmt.Sprint(err), "running again with its old definition")
	n.check()

	labtest.A.Virsh(t, "net-destroy", n.name)
	if err := n.edit(true, domainName(1)); err != nil {
		t.Fatal(err)
	}
	n.check()
}

func TestLiveEditYieldsToWhatOthersReserveMeanwhile(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	n.onceBefore(callUpdate, func() error { return n.reserve(t.Context()) })
	err := n.edit(false, func(spec *xmlgen.Network) {
		spec.DHCP.Hosts = []xmlgen.Reservation{{MAC: "52:54:00:00:01:00", IP: n.subnet + ".11"}}
	})
	labtest.RequireText(t, fmt.Sprint(err), "keeps its old definition")
	n.check()
	labtest.RejectText(t, labtest.A.Virsh(t, "net-dumpxml", "--inactive", n.name), "52:54:00:00:01:00", "declared")
}

func TestReplacementLeavesOutWhatIsReleasedMeanwhile(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	n.withGuests = true
	if err := errors.Join(n.reserve(t.Context()), n.reserve(t.Context()), Delete(t.Context(), n.editor, n.name, "")); err != nil {
		t.Fatal(err)
	}
	n.onceBefore(callDefine, func() error { return n.releaseOldest(t.Context()) })
	if err := Create(t.Context(), n.editor, n.spec, false, "", func(string) {}); err != nil {
		t.Fatal(err)
	}
	n.check()
}

func TestRedefinitionLeavesOneSidedReservationsAsTheyAre(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	for last, side := range map[string]string{"5": "--live", "6": "--config"} {
		labtest.A.Virsh(t, "net-update", n.name, "add", "ip-dhcp-host", fmt.Sprintf("<host name='only%s' ip='%s.%s'/>", side[1:], n.subnet, last), side)
	}
	if err := n.edit(false, domainName(1)); err != nil {
		t.Fatal(err)
	}
	live, stored := labtest.A.Virsh(t, "net-dumpxml", n.name), labtest.A.Virsh(t, "net-dumpxml", "--inactive", n.name)
	labtest.RequireText(t, live, "only-live")
	labtest.RejectText(t, live, "only-config")
	labtest.RequireText(t, stored, "only-config")
	labtest.RejectText(t, stored, "only-live")
}

func TestReservationReachesANetworkThatStartsMeanwhile(t *testing.T) {
	t.Parallel()
	n := newSharedNetwork(t)
	labtest.A.Virsh(t, "net-destroy", n.name)
	n.onceBefore(callUpdate, func() error {
		_, err := labtest.A.TryVirsh("net-start", n.name)
		return err
	})
	n.neighbour = n.editor
	if err := n.reserve(t.Context()); err != nil {
		t.Fatal(err)
	}
	n.check()
}

func TestManyReservationsAgainstEdits(t *testing.T) {
	labtest.OptIn(t, "LIBVIRT_LAB_RACES", "a daemon that it may keep busy")
	const count = 60
	for _, kind := range []string{"dns.hosts", "dhcp.host", "deferred", "restart"} {
		t.Run(kind, func(t *testing.T) {
			n := newSharedNetwork(t)
			change := map[string]func(int) func(*xmlgen.Network){"dns.hosts": n.dnsHost, "dhcp.host": n.dhcpHost, "deferred": domainName, "restart": domainName}[kind]
			done, edits := make(chan struct{}), 0
			var editor sync.WaitGroup
			editor.Go(func() {
				for ; ; edits++ {
					select {
					case <-done:
						return
					default:
					}
					if err := n.edit(kind == "restart", change(edits)); err != nil {
						t.Error(err)
					}
				}
			})
			for i := range count {
				err := n.reserve(t.Context())
				if err == nil && i%4 == 3 {
					err = n.releaseOldest(t.Context())
				}
				if err != nil {
					t.Error(err)
				}
			}
			close(done)
			editor.Wait()
			t.Logf("%d reservations against %d edits", count, edits)
			n.check()
		})
	}
}
