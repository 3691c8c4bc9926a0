package xmlgen

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"libvirt.org/go/libvirtxml"
)

// CephPatience is how long libvirt looks for a monitor in a trial. It takes 30 s otherwise.
const CephPatience = 10 * time.Second

// A Server has the data of a netfs or rbd pool.
type Server struct {
	// Hosts are the NFS server or Ceph's monitors. Each may have a port.
	Hosts []string
	// Dir is the NFS export, and Name the Ceph pool.
	Dir, Name string
	// Username and Secret are for cephx. A pool that was defined by hand may name its secret by SecretUsage instead.
	Username, Secret, SecretUsage string
}

var serverName = regexp.MustCompile(`^\w[\w.-]*$`)

// SplitHost reads a host name or an IP address, with or without a port.
func SplitHost(text string) (host, port string, err error) {
	if host, port, err = net.SplitHostPort(text); err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), ""
	} else if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", "", fmt.Errorf("%q has no port from 1 to 65535 after its colon", text)
	}
	if ip, err := netip.ParseAddr(host); (err != nil || ip.Zone() != "") && !serverName.MatchString(host) {
		return "", "", fmt.Errorf("%q is not a host such as nas, 10.0.0.5:3300 or [fd00::5]:3300", text)
	}
	return host, port, nil
}

func joinHost(host, port string) string {
	if host = strings.Trim(host, "[]"); port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}

func (s Server) render(pool *libvirtxml.StoragePool, trial bool) error {
	pool.Source = new(libvirtxml.StoragePoolSource)
	for _, each := range s.Hosts {
		host, port, err := SplitHost(each)
		if err != nil {
			return err
		}
		pool.Source.Host = append(pool.Source.Host, libvirtxml.StoragePoolSourceHost{Name: host, Port: port})
	}
	if pool.Type == PoolNetFS {
		s.renderNFS(pool, trial)
		return nil
	}
	pool.Source.Name = cmp.Or(s.Name, pool.Name)
	if s.Username != "" {
		pool.Source.Auth = &libvirtxml.StoragePoolSourceAuth{Type: "ceph", Username: s.Username, Secret: &libvirtxml.StoragePoolSourceAuthSecret{UUID: s.Secret}}
	}
	if trial {
		pool.RBDCommandline = &libvirtxml.StoragePoolRBDCommandline{Options: []libvirtxml.StoragePoolRBDCommandlineOption{
			{Name: "client_mount_timeout", Value: fmt.Sprint(CephPatience.Seconds())},
		}}
	}
	return nil
}

// renderNFS spells out what libvirt does not pass on to mount: the port, and the brackets of an IPv6 address.
func (s Server) renderNFS(pool *libvirtxml.StoragePool, trial bool) {
	pool.Source.Dir = &libvirtxml.StoragePoolSourceDir{Path: s.Dir}
	pool.Source.Format = &libvirtxml.StoragePoolSourceFormat{Type: "nfs"}
	var options []string
	if trial {
		options = []string{"retry=0", "soft", "timeo=50", "retrans=1"}
	}
	for i, host := range pool.Source.Host {
		if strings.Contains(host.Name, ":") {
			pool.Source.Host[i].Name = "[" + host.Name + "]"
		}
		if host.Port != "" {
			options = append(options, "port="+host.Port)
		}
	}
	if options != nil {
		pool.FSCommandline = &libvirtxml.StoragePoolFSCommandline{Options: mapped(options, func(option string) libvirtxml.StoragePoolFSCommandlineOption {
			return libvirtxml.StoragePoolFSCommandlineOption{Name: option}
		})}
	}
}

func readServer(source libvirtxml.StoragePoolSource) Server {
	auth := valueOf(source.Auth)
	return Server{
		Hosts: mapped(source.Host, func(host libvirtxml.StoragePoolSourceHost) string { return joinHost(host.Name, host.Port) }),
		Dir:   valueOf(source.Dir).Path, Name: source.Name,
		Username: auth.Username, Secret: valueOf(auth.Secret).UUID, SecretUsage: valueOf(auth.Secret).Usage,
	}
}

// String names the storage for a message.
func (s Server) String() string {
	if s.Dir != "" {
		return fmt.Sprintf("the export %s of %s", s.Dir, strings.Join(s.Hosts, ", "))
	}
	return fmt.Sprintf("the Ceph pool %q at %s", s.Name, strings.Join(s.Hosts, ", "))
}
