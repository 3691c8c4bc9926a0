package snapshot

import (
	"context"
	"errors"
	"fmt"

	"terraform-provider-libvirt/libvirt/internal/domain/snapshot"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func plan(ctx context.Context, p *tfkit.Plan) error {
	if p.Id() == "" || p.IsReplaced(xmlgen.SnapshotRules) {
		return nil
	}
	if p.Move != nil {
		if err := checkMove(ctx, p.Move, p.Id()); err != nil {
			return err
		}
	}
	if !p.State().Bool("imported") {
		return planRevert(ctx, p)
	}
	if p.HasChange("revert_trigger") {
		return p.SetNew("imported", false)
	}
	return nil
}

// planRevert announces a revert, or refuses one that cannot be whole.
func planRevert(ctx context.Context, p *tfkit.Plan) error {
	id, name, trigger := parseID(p.Id()), p.State().String("name"), p.Config().Get("revert_trigger")
	if trigger.IsKnown() && (trigger.Text() == "" || trigger.Text() == p.State().String("revert_trigger")) {
		return nil
	}
	outlook := snapshot.RevertOutlook{Guest: id.Domain}
	if p.Host != nil {
		err := requireGuestOn(ctx, p.Hosts, p.Host, id.Domain)
		if err == nil {
			outlook, err = snapshot.PlanRevert(ctx, p.Host, id, p.Owner)
		}
		if _, refused := errors.AsType[*report.Error](err); refused && !trigger.IsKnown() {
			// The trigger may yet turn out the same.
			report.Warnf(ctx, fmt.Sprintf("A revert to snapshot `%s` would be refused", name), "%v", err)
			return nil
		} else if err != nil {
			return err
		}
	}
	if outlook.Interrupts {
		p.Log.AddStop(ctx, id.Domain, outlook.Guest, "")
	}
	condition := ""
	if !trigger.IsKnown() {
		condition = ", if `revert_trigger` turns out to change"
	}
	report.Announcef(ctx, "reverts guest `%s` to snapshot `%s`, which %s%s", outlook.Guest, name, outlook.Effects(), condition)
	return nil
}

// checkMove passes only a snapshot that was taken to the other host by hand.
func checkMove(ctx context.Context, m *hosts.Move, id string) error {
	_, err := snapshot.Read(ctx, m.To, parseID(id))
	if session.IsNotFound(err, session.Snapshot) {
		return report.Errorf("host", "a snapshot cannot move to %s. Put host back, or remove the snapshot and apply before moving its guest", m.To)
	}
	return err
}
