package xmlgen

import (
	"net/url"
	"slices"
	"strings"
)

// URLQueries lists the queries of the disks' URLs, each with its question mark. Those of signed URLs are secrets.
func (d *Domain) URLQueries() []string {
	var queries []string
	for _, disk := range d.Disks {
		if _, query, _ := strings.Cut(disk.URL, "?"); query != "" {
			queries = append(queries, "?"+query)
		}
	}
	return queries
}

// TakesQuery reports whether libvirt passes a query on for the URL's protocol.
func TakesQuery(address *url.URL) bool { return address.Scheme == "http" || address.Scheme == "https" }

// QuerylessURLs lists the spec's URLs that the definition has without their query, as classic and earlier releases attached them.
func (d *Definition) QuerylessURLs(spec *Domain) []string {
	var queryless []string
	for _, disk := range spec.Disks {
		address, err := ParseDiskURL(disk.URL)
		if err != nil || address.RawQuery == "" {
			continue
		}
		isAttachedWith := func(query string) bool {
			return slices.ContainsFunc(d.devices("disk"), func(n *node) bool {
				return n.Value("source/host/@name") == address.Hostname() && n.Value("source/@query") == query &&
					strings.TrimPrefix(n.Value("source/@name"), "/") == strings.TrimPrefix(address.Path, "/")
			})
		}
		if isAttachedWith("") && !isAttachedWith(address.RawQuery) {
			queryless = append(queryless, disk.URL)
		}
	}
	return queryless
}
