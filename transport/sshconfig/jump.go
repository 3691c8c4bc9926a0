package sshconfig

import (
	"fmt"
	"net"
	"slices"
	"strings"
)

const maxJumps = 10

// Route returns the hosts to log in to, one through the other. The destination is the last.
func (l Local) Route(d Destination) ([]*Host, error) {
	var (
		route  []*Host
		before []string
	)
	for len(route) <= maxJumps {
		host, err := l.Resolve(d)
		if err != nil {
			return nil, err
		}
		route = slices.Insert(route, 0, host)
		// Of a chain, only the first host follows its own ProxyJump.
		if len(before) == 0 && host.ProxyJump != "" {
			before = strings.Split(host.ProxyJump, ",")
		}
		if len(before) == 0 {
			return route, nil
		}
		jump, err := l.tokens(host).path(before[len(before)-1])
		d, before = parseJump(jump), before[:len(before)-1]
		if err != nil || d.Host == "" {
			return nil, fmt.Errorf("the ProxyJump to %s is not a list of [user@]host[:port]", host.Alias)
		}
	}
	return nil, fmt.Errorf("ProxyJump loops through %s; give that host \"ProxyJump none\"", d.Host)
}

func parseJump(text string) (d Destination) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "ssh://")
	if at := strings.LastIndex(text, "@"); at >= 0 {
		d.User, text = text[:at], text[at+1:]
	}
	var err error
	if d.Host, d.Port, err = net.SplitHostPort(text); err != nil {
		d.Host = strings.Trim(text, "[]")
	}
	return d
}
