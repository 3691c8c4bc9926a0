package acceptance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A markerOracle remembers what is on the host, and holds each apply to what its plan said.
type markerOracle struct {
	*markedHost
	// disks has the marker of each volume that a guest has written to.
	disks map[string]diskMarker
	// doubtful has the volumes that were there during an interruption, after which nobody can tell whether a guest had them.
	doubtful map[string]bool
	stores   map[guestStore]string
	// booted has the guests that hold a boot marker, and identities what each guest is known by.
	booted     map[string]bool
	identities map[string]string
	// snapshots has the markers that each snapshot's disks had.
	snapshots map[string]map[string]diskMarker
	// storeFiles has every file that was ever a guest's store.
	storeFiles map[string]bool
	// seen has the guests as the last apply or marking left them.
	seen map[string]seenGuest
	// losses counts the announced ones by their kind.
	losses map[string]int
}

type diskMarker struct{ format, text string }

func newMarkerOracle(h *markedHost) *markerOracle {
	return &markerOracle{
		markedHost: h, disks: map[string]diskMarker{}, stores: map[guestStore]string{}, booted: map[string]bool{}, identities: map[string]string{},
		snapshots: map[string]map[string]diskMarker{}, storeFiles: map[string]bool{}, losses: map[string]int{}, doubtful: map[string]bool{},
	}
}

// mark requires the host to have the stack's guests and disks, and marks them. Disks get new markers, so that a revert shows.
func (o *markerOracle) mark(s *markedStack) {
	o.t.Helper()
	for _, snapshot := range s.snapshots {
		if o.snapshots[snapshot.name] == nil {
			o.snapshots[snapshot.name] = map[string]diskMarker{}
			for _, v := range s.disksOf(snapshot.guest) {
				o.snapshots[snapshot.name][v.name()] = o.disks[v.name()]
			}
		}
	}
	for _, want := range s.guests {
		g := o.seen[want.label]
		if g.name != fmt.Sprintf("%s%s-%d", o.prefix, want.label, want.version) || g.running != want.running || g.asleep ||
			slices.ContainsFunc(firmwareStores, func(store firmwareStore) bool { return want.has(store) != (g.storeFile(store) != "") }) {
			o.t.Fatalf("guest %+v is running: %v, asleep: %v, as\n%s", want, g.running, g.asleep, g.xml.text)
		}
		disks := s.disksOf(want.label)
		g.xml.require(fmt.Sprintf("!devices/disk[@device='disk'][%d]", len(disks)+1))
		for _, v := range disks {
			o.markDisk(g, v)
			if v.forged {
				o.forgeHeader(g, v, s.pool)
			}
		}
		o.markFirmware(want.label, g)
		o.identities[want.label] = g.identity()
	}
	o.markBoots()
}

func (o *markerOracle) markDisk(g seenGuest, v stackVolume) {
	o.t.Helper()
	marker := o.newMarker()
	o.writeDisk(g, v, diskMarkerOffset, []byte(marker))
	// Without this, a marker that never arrived would pass for one that a plan rightly erased.
	if holds, found := o.diskHolds(v.name(), v.format, marker); !holds {
		o.t.Fatalf("what %s wrote did not reach %s, which has: %s", g.name, v.name(), found)
	}
	o.disks[v.name()] = diskMarker{v.format, marker}
	delete(o.doubtful, v.name())
}

func (o *markerOracle) markFirmware(label string, g seenGuest) {
	o.t.Helper()
	unmarked := slices.DeleteFunc(slices.Clone(firmwareStores), func(store firmwareStore) bool {
		return g.storeFile(store) == "" || o.stores[guestStore{label, store}] != ""
	})
	if len(unmarked) == 0 {
		return
	}
	marker := o.newMarker()
	o.markStores(g, unmarked, marker)
	delete(o.booted, label)
	for _, store := range unmarked {
		if !o.fileHolds(g.storeFile(store), marker) {
			o.t.Fatalf("the marker did not reach the %s of %s", store, g.name)
		}
		o.stores[guestStore{label, store}] = marker
	}
}

func (o *markerOracle) markBoots() {
	for label, g := range o.seen {
		if g.running && !o.booted[label] {
			g.markBoot()
			o.booted[label] = true
		}
	}
}

func (o *markerOracle) doubt(step *stackStep) {
	for _, v := range step.after.volumes {
		o.doubtful[v.name()] = true
	}
}

// judgePlan fails a plan that harms more than the step's edits call for, or whose warnings leave something out.
func (o *markerOracle) judgePlan(step *stackStep, n planNotice) {
	o.t.Helper()
	for volume, line := range n.erases {
		if _, marked := o.disks[volume]; marked && !step.mayErase(volume) {
			o.t.Errorf("the plan erases %s, which no edit asked for", volume)
		} else if !marked && !o.doubtful[volume] {
			o.t.Errorf("the plan warns of %s, which no guest has written to", volume)
		}
		for _, g := range o.seen {
			if g.running && g.xml.root.FindElement("devices/disk/source[@file='"+o.volumePath(volume)+"']") != nil && !strings.Contains(line, "`"+g.name+"`") {
				o.t.Errorf("%q does not name the running guest %s", line, g.name)
			}
		}
	}
	for guest := range o.identities {
		if n.removes[guest] && !step.mayRemove(guest) {
			o.t.Errorf("the plan replaces guest %s, which no edit asked for", guest)
		}
	}
	for at := range n.drops {
		if o.stores[at] != "" && !step.mayDrop(at) {
			o.t.Errorf("the plan drops the %s of %s, which no edit asked for", at.store, at.guest)
		}
	}
	if len(n.stopsForDisk) > 1 && !n.severalAtOnce {
		o.t.Errorf("the plan stops %v, and does not say that they are down at once", slices.Sorted(maps.Keys(n.stopsForDisk)))
	}
}

// judgeApply fails an apply that lost what its plan did not announce. If it finished, it must also have lost all that was announced.
func (o *markerOracle) judgeApply(n planNotice, finished bool) {
	o.t.Helper()
	o.seen = o.guests()
	o.noteStoreFiles()
	o.judgeDisks(n, finished)
	o.judgeStores(n, finished)
	for label, identity := range o.identities {
		if now := o.seen[label].identity(); now != identity {
			o.lose(n.removes[label], "guests", "guest %s was %s, and is %q", label, identity, now)
			delete(o.identities, label)
		}
	}
	for label := range o.booted {
		// An interrupted snapshot can leave its guest asleep. The next apply shows whether it wakes with its marker.
		if g := o.seen[label]; !g.asleep && (!g.running || !g.hasBootMarker()) {
			o.lose(n.takesDown(label), "boots", "guest %s was stopped or restarted", label)
			delete(o.booted, label)
		}
	}
	o.markBoots()
}

func (o *markerOracle) lose(announced bool, kind, format string, args ...any) {
	o.t.Helper()
	o.losses[kind]++
	if !announced {
		o.t.Errorf(format+", and the plan did not say so", args...)
	}
}

func (o *markerOracle) judgeDisks(n planNotice, finished bool) {
	o.t.Helper()
	reverted := map[string]diskMarker{}
	for _, snapshot := range n.reverts {
		maps.Copy(reverted, o.snapshots[snapshot])
	}
	for volume, marker := range o.disks {
		old, reverts := reverted[volume]
		holds, found := o.diskHolds(volume, marker.format, marker.text)
		switch {
		case holds && finished && (n.erases[volume] != "" || reverts && old != marker):
			o.t.Errorf("the plan said that it erases or reverts %s, which still has its marker", volume)
		case holds:
		case reverts && old.text != "":
			o.disks[volume] = old
			o.lose(strings.Contains(found, old.text), "reverted disks", "%s has neither %s nor its snapshot's %s (%s)", volume, marker.text, old.text, found)
		default:
			delete(o.disks, volume)
			o.lose(n.erases[volume] != "" || reverts, "disks", "%s has lost %s (%s)", volume, marker.text, found)
		}
	}
}

func (o *markerOracle) judgeStores(n planNotice, finished bool) {
	o.t.Helper()
	for at, marker := range o.stores {
		file := o.seen[at.guest].storeFile(at.store)
		if file == "" || !o.fileHolds(file, marker) {
			delete(o.stores, at)
			// A snapshot's memory includes the TPM.
			o.lose(n.drops[at] || at.store == tpmState && n.reverts[at.guest] != "", string(at.store), "guest %s has lost its %s", at.guest, at.store)
		} else if finished && n.drops[at] {
			o.t.Errorf("the plan said that it drops the %s of %s, which still has its marker", at.store, at.guest)
		}
	}
}

func (o *markerOracle) noteStoreFiles() {
	for _, g := range o.seen {
		for _, store := range firmwareStores {
			if file := g.storeFile(store); file != "" {
				o.storeFiles[file] = true
			}
		}
	}
}

// requireNoFiles looks for what virsh does not list: stores, saved memory, records of snapshots, and the pool's directory.
func (o *markerOracle) requireNoFiles() {
	o.t.Helper()
	paths, _ := filepath.Glob("/var/lib/libvirt/qemu/*/" + o.prefix + "*")
	for _, path := range slices.Concat(paths, slices.Collect(maps.Keys(o.storeFiles)), []string{o.files.pool()}) {
		if _, err := os.Stat(path); err == nil {
			o.t.Errorf("left on the host: %s", path)
		}
	}
}
