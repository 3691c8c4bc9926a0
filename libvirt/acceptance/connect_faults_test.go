package acceptance

import (
	"bytes"
	"os"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestApplyAndDestroySurviveLostReplies(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	relay := labtest.NewRelay(t, "kvm-a:16509", labtest.Link{})
	w.Config(`provider "libvirt" { uri = %q }`+manyVolumes, relay.TCPURI())
	relay.CutBeforeReply(callVolumeCreate)
	w.Apply()
	if made := labtest.A.Objects(t, w.Name); len(made) != 12 {
		t.Errorf("the host holds %v", made)
	}
	relay.CutBeforeReply(callVolumeDelete)
	w.Destroy()
	if cuts := relay.Traffic().Cuts; cuts != 2 {
		t.Errorf("the link was cut %d times", cuts)
	}
}

func TestSilentHostEndsOnTimeoutOrInterrupt(t *testing.T) {
	t.Parallel()
	w := labtest.NewWorkspace(t)
	relay := labtest.NewRelay(t, "kvm-a:22", labtest.Link{})
	relay.Stall()
	const config = `
provider "libvirt" { uri = "%s&timeout=%d" }
data "libvirt_pool" "default" { name = "default" }`
	w.Config(config, relay.SSHURI(), 2).PlanFails("connect:", "did not finish the SSH handshake within 1s")

	// With this timeout, only the interrupt can end the plan.
	plan := w.Config(config, relay.SSHURI(), 60000).Command("plan")
	var output bytes.Buffer
	plan.Stdout, plan.Stderr = &output, &output
	before := relay.Traffic().Connections
	if err := plan.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error, 1)
	go func() { exited <- plan.Wait() }()
	for relay.Traffic().Connections == before && len(exited) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	_ = plan.Process.Signal(os.Interrupt)
	select {
	case <-exited:
		labtest.RequireText(t, output.String(), "Interrupt received")
	case <-time.After(2 * time.Minute):
		_ = plan.Process.Kill()
		t.Fatal("the plan ignored the interrupt")
	}
}
