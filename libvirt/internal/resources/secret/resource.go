// Package secret is libvirt_secret.
package secret

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/secret"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func Resource() tfkit.Resource {
	return tfkit.Resource{
		Description: "A key that the host keeps for Ceph, for encrypted volumes or for a TPM. It is private: libvirt gives its value to QEMU, and to no client.",
		Schema:      attributes(),
		Rules:       xmlgen.SecretRules,
		Create:      create,
		Read:        read,
		Update:      update,
		Delete:      remove,
		Import:      importID,
		Plan:        plan,
		PlanRemoval: planRemoval,
		Validate:    validate,
	}
}

func create(ctx context.Context, c *tfkit.Call) error {
	if err := define(ctx, c, decode(c.Config())); err != nil {
		return err
	}
	return read(ctx, c)
}

func define(ctx context.Context, c *tfkit.Call, spec xmlgen.Secret) error {
	value := secret.Bytes(c.Config().Either("value"))
	if len(value) == 0 {
		return errNoValue
	}
	if spec.UUID != "" {
		// Volumes outlive their secret, as on shared storage or on a host that was set up anew.
		if _, err := tryOnFiles(ctx, c.Host, spec.UUID, value, c.Config()); err != nil {
			return err
		}
	}
	return secret.Create(ctx, c.Host, spec, value, c.SetId)
}

// read keeps a secret that is gone. A new one would have another ID, and so replace the volumes that are encrypted with this one.
func read(ctx context.Context, c *tfkit.Call) error {
	found, err := secret.Read(ctx, c.Host, c.Id())
	if session.IsNotFound(err, session.Secret) {
		report.Warnf(ctx, "A secret is gone", "Secret %s is no longer on %s. The next apply puts it back.", c.Id(), c.Host)
		return c.Set("missing", true)
	} else if err != nil {
		return err
	}
	values := tfkit.Values{"missing": false}
	if !strings.EqualFold(c.Get("uuid").(string), found.UUID) {
		values["uuid"] = found.UUID
	}
	if !xmlgen.SameText(c.Get("description").(string), found.Description) {
		values["description"] = found.Description
	}
	return c.SetAll(values)
}

func update(ctx context.Context, c *tfkit.Call) (err error) {
	spec := decode(c.Planned())
	spec.UUID = c.Id()
	var value []byte
	if setsValue(c.State(), c.Config()) {
		if value, err = newValue(ctx, c.Host, c.State(), c.Config()); err != nil {
			return err
		}
	}
	if err = secret.Update(ctx, c.Host, spec, value); session.IsNotFound(err, session.Secret) && c.State().Bool("missing") {
		return define(ctx, c, spec)
	}
	return err
}

func remove(ctx context.Context, c *tfkit.Call) error { return secret.Delete(ctx, c.Host, c.Id()) }

func importID(ctx context.Context, c *tfkit.Call) error {
	found, err := secret.Read(ctx, c.Host, c.Id())
	switch {
	case session.IsNotFound(err, session.Secret):
		return fmt.Errorf("%s has no secret with the UUID %q; \"virsh secret-list\" shows those that it has", c.Host, c.Id())
	case err != nil:
		return err
	case found.IsRecord():
		return errors.New("that secret has no value: it is the provider's own record of a volume")
	}
	c.SetId(found.UUID)
	return nil
}
