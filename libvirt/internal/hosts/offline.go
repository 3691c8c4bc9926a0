package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform-provider-libvirt/transport"
)

// SetOffline keeps a host from being dialled, under any of its names. The default host has none, and goes by its URI.
func (h Registry) SetOffline(nameOrURI, defaultURI string) error {
	listed := h.ByName[nameOrURI]
	if unnamed := h.ByName[""]; listed == nil && (nameOrURI == defaultURI || nameOrURI == unnamed.String()) {
		listed = unnamed
	}
	switch {
	case listed == nil && strings.Contains(nameOrURI, "://"):
		// A URI may hold a password.
		return fmt.Errorf("it has a URI that is not the default host's, %s; list any other host by its key in hosts", h.ByName[""])
	case listed == nil:
		return fmt.Errorf("%q is neither a key of hosts (%s) nor the default host's URI (%s)",
			nameOrURI, cmp.Or(strings.Join(h.Names(), ", "), "there are none"), h.ByName[""])
	}
	for _, host := range h.ByName {
		// URIs that differ only in their secrets are two hosts here.
		if host.String() == listed.String() {
			host.Offline = fmt.Errorf("host %q is in the provider's offline_hosts", h.label(host))
		}
	}
	return nil
}

// HasOffline reports whether any host is offline.
func (h Registry) HasOffline() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(h.ByName)), func(host *Host) bool { return host.Offline != nil })
}

// label is how offline_hosts lists a host.
func (h Registry) label(host *Host) string { return cmp.Or(h.NameOf(host), host.String()) }

// RefuseChange refuses to change or remove what is on an offline host.
func RefuseChange(host *Host) error {
	if host.Offline == nil {
		return nil
	}
	return fmt.Errorf("%w, so nothing on it can be changed, moved or removed. Undo the change, or leave it out with -target, until the host is back. "+
		"If the host is lost for good, drop what it had with \"terraform state rm\"", host.Offline)
}

// WithOfflineAdvice names offline_hosts in the error of a host that does not answer, and returns any other error as it is.
func (h Registry) WithOfflineAdvice(err error) error {
	if err == nil {
		return nil
	}
	for _, host := range h.ByName {
		if failure := host.Failure(); failure != nil && errors.Is(err, failure) && !transport.IsRefusal(failure) {
			return fmt.Errorf("%w\n\nTo work on other hosts while this one is down, add %q to the provider's offline_hosts.", err, h.label(host))
		}
	}
	return err
}
