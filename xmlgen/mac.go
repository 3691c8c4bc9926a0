package xmlgen

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// ParseMAC returns a unicast MAC address in libvirt's spelling. Like libvirt, it takes one or two digits per byte.
func ParseMAC(text string) (string, error) {
	parts := strings.Split(text, ":")
	mac := make(net.HardwareAddr, 0, len(parts))
	for _, part := range parts {
		if value, err := strconv.ParseUint(part, 16, 8); err == nil && len(part) <= 2 {
			mac = append(mac, byte(value))
		}
	}
	if len(parts) != 6 || len(mac) != 6 {
		return "", fmt.Errorf("%q is not a MAC address such as 52:54:00:12:34:56", text)
	}
	if mac[0]&1 != 0 {
		return "", fmt.Errorf("%q is a multicast MAC address; make its first byte even, as in 52:54:00:12:34:56", text)
	}
	return mac.String(), nil
}

// SameMAC reports whether two texts spell one MAC address.
func SameMAC(a, b string) bool {
	first, errFirst := ParseMAC(a)
	second, errSecond := ParseMAC(b)
	return a == b || errFirst == nil && errSecond == nil && first == second
}
