package acceptance

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// libvirt lists a volume, and calls a guest active, before the request that makes it so has ended.
// These tests cut the link in that moment.

func TestCutOffVolumeIsAwaited(t *testing.T) {
	t.Parallel()
	w, host := labtest.NewWorkspace(t), labtest.SecondHost(t)
	t.Cleanup(func() { host.Sweep(t, w.Name) })
	shared := filepath.Join(labtest.Require(t), "shared", w.Name)
	genuine, err := exec.LookPath("qemu-img")
	if err != nil {
		t.Fatal(err)
	}
	labtest.Run(t, "install", "-D", genuine, shared+"/qemu-img")
	slow := "#!/bin/sh\ncd " + shared + "\ntouch begun\nuntil [ -e go ]; do sleep 0.05; done\nexec ./qemu-img \"$@\"\n"
	labtest.Run(t, "install", w.WriteFile("slow", slow), shared+"/slow")
	lab := filepath.Join(labtest.Root(t), "scripts", "lab")
	labtest.Run(t, lab, "exec-b", "mount", "--bind", shared+"/slow", genuine)
	t.Cleanup(func() {
		labtest.Run(t, lab, "exec-b", "sh", "-c", `touch "$0/go"; umount --lazy "$1"`, shared, genuine)
	})

	relay := labtest.NewRelay(t, "kvm-b:16509", labtest.Link{})
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	apply := startApply(t, w.Config(blankVolumes("a")))
	awaitFile(t, shared+"/begun", 0)
	before := relay.Traffic()
	relay.Cut()
	soon(t, "the provider has found the volume and asked more", func() bool {
		now := relay.Traffic()
		return now.Calls[callVolumePath] > before.Calls[callVolumePath] && now.Calls[callVolumeDownload]+now.Calls[callVolumeXML] > 0
	})
	labtest.Run(t, "touch", shared+"/go")
	if err := apply.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, apply.output)
	}
	w.RequireEmptyPlan()
	w.Destroy()
	host.RequireNothing(t, w.Name)
}

func TestCutOffStartThatFailsIsNoSuccess(t *testing.T) {
	w, _ := domainWorkspace(t)
	// QEMU waits on the pipe, and then finds no kernel in it.
	kernel := filepath.Join(w.Dir, "kernel")
	if err := syscall.Mkfifo(kernel, 0o600); err != nil {
		t.Fatal(err)
	}
	relay := throughRelay(t, w)
	apply := startApply(t, w.Config(guestHCL(`kernel = "`+kernel+`"`)))
	soon(t, "the guest is starting", func() bool {
		state, _ := labtest.A.TryVirsh("domstate", "--reason", w.Name)
		return strings.Contains(state, "starting up")
	})
	relay.Cut()
	soon(t, "the provider waits for the start", func() bool { return relay.Traffic().Calls[callDomainMemoryStats] > 0 })

	pipe, err := os.OpenFile(kernel, os.O_RDWR, 0)
	if err = errors.Join(err, os.Rename(w.WriteFile("empty", ""), kernel), pipe.Close()); err != nil {
		t.Fatal(err)
	}
	apply.fails(t)
	labtest.RequireText(t, apply.output.String(), "the guest did not start")
	w.Destroy()
}
