package acceptance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
)

// An editKind changes the step's stack and returns what it changed, or returns "" if the stack has nothing to apply it to.
type editKind struct {
	name  string
	place editPlace
	apply func(e stackEditor) string
}

type editPlace int

const (
	anywhereInStep editPlace = iota
	lastInStep
	aloneInStep
	// besideEdits is for an interruption, which counts as no edit.
	besideEdits
)

type stackEditor struct {
	*markedStack
	step   *stackStep
	random *rand.Rand
}

// editOne edits one of the items that fit, and returns its index, or -1.
func editOne[T any](random *rand.Rand, items []T, fits func(T) bool, edit func(*T)) int {
	for _, i := range random.Perm(len(items)) {
		if fits(items[i]) {
			edit(&items[i])
			return i
		}
	}
	return -1
}

func (e stackEditor) guest(fits func(stackGuest) bool, edit func(*stackGuest)) (label string) {
	editOne(e.random, e.guests, fits, func(g *stackGuest) {
		label = g.label
		edit(g)
	})
	return label
}

func (e stackEditor) volume(fits func(stackVolume) bool, edit func(*stackVolume)) (label string) {
	editOne(e.random, e.volumes, fits, func(v *stackVolume) {
		label = v.label
		edit(v)
	})
	return label
}

// replace is volume for an edit that erases.
func (e stackEditor) replace(fits func(stackVolume) bool, edit func(*stackVolume)) string {
	return e.volume(func(v stackVolume) bool { return fits(v) && !v.protected }, func(v *stackVolume) {
		edit(v)
		v.content, v.forged = e.next(), false
	})
}

func (e stackEditor) bump(version *int) string {
	*version = e.next()
	return fmt.Sprint(*version)
}

func (e stackEditor) takeSnapshot(disksOnly bool) string {
	return e.guest(func(g stackGuest) bool {
		return g.firmware == bios && !slices.ContainsFunc(e.disksOf(g.label), isRawVolume)
	}, func(g *stackGuest) {
		e.snapshots = append(e.snapshots, stackSnapshot{name: fmt.Sprint("snap", e.next()), guest: g.label, disksOnly: disksOnly, covers: e.contentsOf(g.label)})
	})
}

func (e stackEditor) revert(intact bool) (name string) {
	editOne(e.random, e.snapshots, func(s stackSnapshot) bool { return e.isIntact(s) == intact && !e.step.mayRemove(s.guest) }, func(s *stackSnapshot) {
		s.reverts++
		name, e.step.reverts = s.name, intact
		if !intact {
			e.step.refusal = "snapshot"
		}
	})
	return name
}

func interruptionBy(name string, signal syscall.Signal) editKind {
	return editKind{name, besideEdits, func(e stackEditor) string {
		if e.step.interruption != nil {
			return ""
		}
		// Most applies make only a few writes.
		e.step.interruption = &interruption{name: name, signal: signal, atWrite: 1 + e.random.IntN(1+e.random.IntN(8))}
		return name
	}}
}

func anyItem[T any](T) bool            { return true }
func mayRun(g stackGuest) bool         { return g.firmware != hostUEFI }
func isRawVolume(v stackVolume) bool   { return v.format == "raw" }
func isDataVolume(v stackVolume) bool  { return !v.isRoot() }
func isBlankVolume(v stackVolume) bool { return v.origin == blankDisk }

var editKinds = []editKind{
	{"rename a guest", anywhereInStep, func(e stackEditor) string {
		return e.guest(anyItem, func(g *stackGuest) { g.version = e.next() })
	}},
	{"rename a guest that has a TPM", anywhereInStep, func(e stackEditor) string {
		return e.guest(func(g stackGuest) bool { return g.tpm }, func(g *stackGuest) { g.version = e.next() })
	}},
	{"rename a guest and its root", anywhereInStep, func(e stackEditor) string {
		return e.replace(stackVolume.isRoot, func(v *stackVolume) {
			v.version = e.next()
			e.guest(func(g stackGuest) bool { return g.label == v.guest }, func(g *stackGuest) { g.version = e.next() })
		})
	}},
	{"change vcpu", anywhereInStep, func(e stackEditor) string {
		return e.guest(anyItem, func(g *stackGuest) { g.vcpu = 3 - g.vcpu })
	}},
	{"change autostart", anywhereInStep, func(e stackEditor) string {
		return e.guest(anyItem, func(g *stackGuest) { g.autostart = !g.autostart })
	}},
	{"stop a guest", lastInStep, func(e stackEditor) string {
		return e.guest(func(g stackGuest) bool { return g.running }, func(g *stackGuest) { g.running = false })
	}},
	{"start a guest", lastInStep, func(e stackEditor) string {
		return e.guest(func(g stackGuest) bool { return mayRun(g) && !g.running }, func(g *stackGuest) { g.running = true })
	}},
	{"add or remove a TPM", anywhereInStep, func(e stackEditor) string {
		return e.guest(mayRun, func(g *stackGuest) { g.tpm = !g.tpm })
	}},
	{"switch between BIOS and UEFI", anywhereInStep, func(e stackEditor) string {
		// One guest stays fit for snapshots.
		return e.guest(func(g stackGuest) bool { return g.label == "vault" }, func(g *stackGuest) { g.firmware = bios + idleUEFI - g.firmware })
	}},

	{"rename the pool", anywhereInStep, func(e stackEditor) string { return e.bump(&e.pool) }},
	{"change the network's domain", anywhereInStep, func(e stackEditor) string { return e.bump(&e.zone) }},
	{"swap the seed", anywhereInStep, func(e stackEditor) string { return e.bump(&e.seed) }},
	{"make the checksums unknown", anywhereInStep, func(e stackEditor) string { return e.bump(&e.checksums) }},
	{"change the base's source", anywhereInStep, func(e stackEditor) string {
		if slices.ContainsFunc(e.volumes, func(v stackVolume) bool { return v.isRoot() && v.protected }) {
			return ""
		}
		e.baseImage = 1 - e.baseImage
		for i, v := range e.volumes {
			if v.isRoot() {
				e.volumes[i].content = e.next()
			}
		}
		return fmt.Sprint(e.baseImage)
	}},

	{"rename a volume", anywhereInStep, func(e stackEditor) string {
		return e.replace(anyItem, func(v *stackVolume) { v.version = e.next() })
	}},
	{"change a volume's source", anywhereInStep, func(e stackEditor) string {
		return e.replace(func(v stackVolume) bool { return v.origin == fromImage }, func(v *stackVolume) { v.image = 1 - v.image })
	}},
	{"change a volume's format", anywhereInStep, func(e stackEditor) string {
		return e.replace(isBlankVolume, func(v *stackVolume) { v.format = map[string]string{"raw": "qcow2", "qcow2": "raw"}[v.format] })
	}},
	{"switch between overlay and clone", anywhereInStep, func(e stackEditor) string {
		return e.replace(stackVolume.isRoot, func(v *stackVolume) { v.origin = overlayOnBase + cloneOfBase - v.origin })
	}},
	{"-replace a disk", aloneInStep, func(e stackEditor) string {
		return e.replace(func(v stackVolume) bool { return v.guest != "" }, func(v *stackVolume) {
			e.step.planArgs = []string{"-replace=libvirt_volume." + v.label}
		})
	}},
	{"grow a volume", anywhereInStep, func(e stackEditor) string {
		return e.volume(anyItem, func(v *stackVolume) { v.mib++ })
	}},
	{"forge a qcow2 header", anywhereInStep, func(e stackEditor) string {
		return e.volume(func(v stackVolume) bool { return isRawVolume(v) && v.guest != "" && !v.forged }, func(v *stackVolume) { v.forged = true })
	}},
	{"add a volume", anywhereInStep, func(e stackEditor) string {
		v := stackVolume{
			label: fmt.Sprint("data", e.next()), content: e.next(), origin: blankDisk, mib: stackImageMiB, format: "qcow2", guest: pick(e.random, e.guests...).label,
		}
		if v.guest != "web" {
			v.format = pick(e.random, "raw", "qcow2")
		}
		e.volumes = append(e.volumes, v)
		return v.label + " on " + v.guest
	}},
	{"remove a volume", anywhereInStep, func(e stackEditor) string {
		label := e.replace(isBlankVolume, func(*stackVolume) {})
		e.volumes = slices.DeleteFunc(e.volumes, func(v stackVolume) bool { return v.label == label })
		return label
	}},
	{"detach a disk", anywhereInStep, func(e stackEditor) string {
		return e.volume(func(v stackVolume) bool { return isDataVolume(v) && v.guest != "" }, func(v *stackVolume) { v.guest = "" })
	}},
	{"give a disk to another guest", anywhereInStep, func(e stackEditor) string {
		to := pick(e.random, "web", "vault")
		if label := e.volume(func(v stackVolume) bool { return isDataVolume(v) && v.guest != to }, func(v *stackVolume) { v.guest = to }); label != "" {
			return label + " to " + to
		}
		return ""
	}},

	{"protect a volume", aloneInStep, func(e stackEditor) string {
		return e.volume(func(v stackVolume) bool { return !v.protected }, func(v *stackVolume) {
			e.unprotect()
			v.protected = true
		})
	}},
	{"rename a protected volume", aloneInStep, func(e stackEditor) string {
		return e.volume(func(v stackVolume) bool { return v.protected }, func(v *stackVolume) { v.version, e.step.refusal = e.next(), "protection" })
	}},

	{"take a snapshot", lastInStep, func(e stackEditor) string { return e.takeSnapshot(false) }},
	{"take a snapshot of the disks", lastInStep, func(e stackEditor) string { return e.takeSnapshot(true) }},
	{"revert", lastInStep, func(e stackEditor) string { return e.revert(true) }},
	{"revert to a snapshot that lost a disk", aloneInStep, func(e stackEditor) string { return e.revert(false) }},
	{"delete a snapshot", anywhereInStep, func(e stackEditor) (name string) {
		if at := editOne(e.random, e.snapshots, anyItem, func(s *stackSnapshot) { name = s.name }); at >= 0 {
			e.snapshots = slices.Delete(e.snapshots, at, at+1)
		}
		return name
	}},

	interruptionBy("Ctrl-C", syscall.SIGINT), interruptionBy("SIGTERM", syscall.SIGTERM), interruptionBy("kill -9", syscall.SIGKILL),
}
