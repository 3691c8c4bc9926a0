package secret

import (
	"context"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/secret"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

var errNoValue = report.Errorf("value_wo", "the secret needs a value, and an empty one is none; set value_wo and value_wo_version, or value")

func plan(ctx context.Context, p *tfkit.Plan) error {
	state, config := p.State(), p.Config()
	isAbsent := p.Id() == "" || state.Bool("missing")
	if isAbsent && config.Knows("value", "value_wo") && config.Either("value") == "" {
		return errNoValue
	} else if p.Id() == "" || p.Move != nil || p.IsReplaced(xmlgen.SecretRules) {
		return nil
	}
	if p.Host != nil && setsValue(state, config) {
		if _, err := newValue(ctx, p.Host, state, config); err != nil {
			return err
		}
	}
	if isAbsent {
		return p.SetNew("missing", false)
	}
	return nil
}

// tryOnFiles returns what is encrypted with the secret, and refuses a value that does not open the files among that.
func tryOnFiles(ctx context.Context, h *hosts.Host, id string, value []byte, config tfkit.Raw) (secret.Users, error) {
	users, err := secret.UsersOf(ctx, h, id)
	if err != nil {
		return users, err
	} else if err := users.CheckFiles(ctx, h, value); err != nil {
		return users, report.Errorf(valueAttribute(config), "%w", err)
	}
	return users, nil
}

// newValue refuses a value that would lock data away. It returns nil if the host is to keep the one that it has.
func newValue(ctx context.Context, h *hosts.Host, state, config tfkit.Raw) ([]byte, error) {
	value := secret.Bytes(config.Either("value"))
	users, err := tryOnFiles(ctx, h, state.String("id"), value, config)
	if err != nil {
		return nil, err
	}
	switch devices := report.FirstFew(users.Devices); {
	case devices == "" || state.Bool("missing") && (isAdopted(state) || !changesValue(state, config)):
		return value, nil
	case isAdopted(state):
		report.Warnf(ctx, "A secret keeps its value", "Nothing can show that the configured value opens %s, so the imported secret keeps the one that it has.", devices)
		return nil, nil
	default:
		return nil, report.Errorf(valueAttribute(config), "%s is encrypted with this secret, and another value would lock it for good. "+
			"Put the value and its version back; only a new TPM can have a new secret. "+
			"If the host has been given a wrong value, drop the secret with virsh secret-undefine and terraform state rm, and declare it anew with uuid = %q", devices, state.String("id"))
	}
}

// planRemoval refuses a replacement of a secret that is in use. What uses one that is destroyed may be destroyed first, so Delete decides that.
func planRemoval(ctx context.Context, r *tfkit.Removal) error {
	if r.Host == nil || r.Config.IsNull() {
		return nil
	}
	users, err := secret.UsersOf(ctx, r.Host, r.State.String("id"))
	if err != nil || users.IsEmpty() {
		return err
	}
	return fmt.Errorf("this plan would replace the secret, because %s, and %s is encrypted with it. "+
		"Keep it as it is, and declare a second secret: for another host, with the same uuid and value", r.Reason(), users)
}
