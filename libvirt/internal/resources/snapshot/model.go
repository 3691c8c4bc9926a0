package snapshot

import (
	"strings"

	"terraform-provider-libvirt/libvirt/internal/domain/snapshot"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func parseID(id string) snapshot.ID {
	guest, name, _ := strings.Cut(id, "/")
	return snapshot.ID{Domain: guest, Name: name}
}

func store(c *tfkit.Call, stored *xmlgen.StoredSnapshot) error {
	id := parseID(c.Id())
	state := tfkit.Values{"domain_id": id.Domain, "memory": stored.Memory, "imported": c.Get("imported")}
	if named := (snapshot.ID{Domain: id.Domain, Name: c.Get("name").(string)}); named.Plain() != id {
		state["name"] = id.Name
	}
	// A description of white space alone does not survive in XML.
	if was := c.Get("description").(string); strings.TrimSpace(was) != strings.TrimSpace(stored.Description) {
		state["description"] = stored.Description
	}
	return c.SetAll(state)
}
