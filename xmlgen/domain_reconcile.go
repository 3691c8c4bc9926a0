package xmlgen

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/pair"
)

// Renderings are a spec's XML without and with the user's stylesheet, both fixed up.
type Renderings struct {
	Plain, Styled *Definition
}

// views are the three readings that decide what becomes of a value in state.
type views[T any] struct {
	// plain is what the value renders to, and styled what the stylesheet makes of that.
	plain, styled T
	actual        T
}

// Reconcile returns what state should hold, given what it held. A value keeps the user's spelling unless the
// host differs from what that value renders to; what the stylesheet decides is never a difference.
func (d *Definition) Reconcile(prior *Domain, rendered Renderings) *Domain {
	v := views[*Domain]{rendered.Plain.Spec(), rendered.Styled.Spec(), d.Spec()}
	d.ignoreRespelling(v)
	v.actual.keepNamedIn(v.styled)

	result := reconcileBlock(*prior, views[Domain]{*v.plain, *v.styled, *v.actual})
	d.reconcileMarked(&result, v)
	if v.plain.CloudInit == v.styled.CloudInit && v.styled.CloudInit != v.actual.CloudInit {
		result.CloudInit = cmp.Or(movedSeed(prior.CloudInit, v.actual.CloudInit), ForeignID(v.actual.CloudInit))
	}
	if v.plain.Ignition == v.styled.Ignition && v.styled.Ignition != v.actual.Ignition {
		result.Ignition = cmp.Or(movedSeed(prior.Ignition, v.actual.Ignition), prior.Ignition)
	}

	result.Disks = reconcileList(prior.Disks, views[[]Disk]{v.plain.Disks, v.styled.Disks, v.actual.Disks},
		pair.ByKey(Disk.Source), func(a, b Disk) bool { return a.IsCDROM() == b.IsCDROM() })
	result.NICs = reconcileList(prior.NICs, views[[]NIC]{v.plain.NICs, v.styled.NICs, v.actual.NICs},
		sameNICMAC, sameNICSource)
	result.Consoles = reconcileList(prior.Consoles, views[[]Console]{v.plain.Consoles, v.styled.Consoles, v.actual.Consoles},
		pair.ByKey(func(c Console) string { return cmp.Or(c.TargetType, "serial") }), pair.InOrder[Console])
	result.Filesystems = reconcileList(prior.Filesystems, views[[]Filesystem]{v.plain.Filesystems, v.styled.Filesystems, v.actual.Filesystems},
		pair.ByKey(func(f Filesystem) string { return f.Target }), pair.ByKey(func(f Filesystem) string { return f.Source }))
	result.Hostdevs = reconcileList(prior.Hostdevs, views[[]Hostdev]{v.plain.Hostdevs, v.styled.Hostdevs, v.actual.Hostdevs},
		pair.Equal)
	return &result
}

// reconcileMarked reads what only the mark, or no rendering, holds.
func (d *Definition) reconcileMarked(result *Domain, v views[*Domain]) {
	if !SameText(result.Metadata, v.actual.Metadata) {
		result.Metadata = v.actual.Metadata
	}
	if !SameText(result.RestartTrigger, v.actual.RestartTrigger) {
		result.RestartTrigger = v.actual.RestartTrigger
	}
	if !maps.EqualFunc(result.Tags, v.actual.Tags, SameText) {
		result.Tags = v.actual.Tags
	}
	result.GuestOS = v.actual.GuestOS
	if result.Graphics != nil && !d.hasPassword() {
		result.Graphics = new(*result.Graphics)
		result.Graphics.PasswordVersion = 0
	}
}

// keepNamedIn drops the items of tuning's lists that another spec does not name, since those are not its to change.
func (d *Domain) keepNamedIn(named *Domain) {
	if d.CPU != nil {
		d.CPU.keepNamed(valueOf(named.CPU))
	}
	for i := range min(len(d.NUMA), len(named.NUMA)) {
		if named.NUMA[i].HostNodes == "" {
			d.NUMA[i].HostNodes = ""
		}
	}
	d.Hostdevs = slices.DeleteFunc(d.Hostdevs, func(device Hostdev) bool { return device.MDev != "" && !slices.Contains(named.Hostdevs, device) })
	for i, at := range pair.Match(d.NICs, named.NICs, sameNICMAC) {
		// In a trunk that is not ours, vlan may be any of the tags, or unset.
		if nic := &d.NICs[i]; at >= 0 && len(nic.VLANTrunk) > 0 && len(named.NICs[at].VLANTrunk) == 0 &&
			(named.NICs[at].VLAN == 0 || slices.Contains(nic.VLANTrunk, named.NICs[at].VLAN)) {
			nic.VLAN = named.NICs[at].VLAN
		}
	}
}

// movedSeed returns a seed's ID with the path that the guest has it at, if that is the same name in another directory. Otherwise it returns "".
func movedSeed(id, file string) string {
	if key := VolumeKey(id); path.IsAbs(key) && path.Base(key) == path.Base(file) {
		return file + strings.TrimPrefix(id, key)
	}
	return ""
}

// foreignSuffix ends the ID of a configuration volume that was read from the host, where its random part is not kept.
const foreignSuffix = ";00000000-0000-0000-0000-000000000000"

// ForeignID makes a cloud-init or ignition ID from a volume key.
func ForeignID(key string) string {
	if key == "" {
		return ""
	}
	return key + foreignSuffix
}

// SameConfigVolume reports whether an ID in state stands for the configured one.
func SameConfigVolume(inState, configured string) bool {
	return inState == configured || inState == ForeignID(VolumeKey(configured))
}

// SameText allows for what an XML parser does to line ends and blank text.
func SameText(a, b string) bool {
	plain := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	return strings.TrimSpace(plain.Replace(a)) == strings.TrimSpace(plain.Replace(b))
}

// ignoreRespelling undoes what libvirt does to values that mean the same.
func (d *Definition) ignoreRespelling(v views[*Domain]) {
	if SameText(v.styled.Description, v.actual.Description) {
		v.actual.Description = v.styled.Description
	}
	// Some releases of libvirt store the firmware they chose in place of the request to choose.
	if v.styled.Firmware == EFI && strings.HasPrefix(v.actual.Firmware, "/") {
		v.actual.Firmware, v.actual.SecureBoot = EFI, v.styled.SecureBoot
	}
	// Later ones add the request to choose to any firmware that they know by its path.
	if loader, secure := d.loader(); strings.HasPrefix(v.styled.Firmware, "/") && loader != "" {
		v.actual.Firmware, v.actual.SecureBoot = loader, secure
	}
	// They also list the features of their choice, even where none was asked for.
	if v.styled.Arch == "aarch64" && !v.styled.SecureBoot {
		v.actual.SecureBoot = false
	}
}

func reconcileBlock[T any](prior T, v views[T]) T {
	reconcileFields(reflect.ValueOf(&prior), views[reflect.Value]{reflect.ValueOf(v.plain), reflect.ValueOf(v.styled), reflect.ValueOf(v.actual)})
	return prior
}

func reconcileFields(result reflect.Value, v views[reflect.Value]) {
	plains, styleds, actuals := fieldsOf(v.plain), fieldsOf(v.styled), fieldsOf(v.actual)
	for i, field := range fieldsOf(result) {
		plain, styled, actual := plains[i].Value, styleds[i].Value, actuals[i].Value
		isBlock := field.Value.Kind() == reflect.Pointer
		switch {
		case field.readBack == "local":
		case field.IsTuning() && (field.Value.IsZero() || isBlock && plain.IsNil()):
		case isBlock && !actual.IsNil() && (field.readBack == "computed" || !field.Value.IsNil() && !plain.IsNil() && !styled.IsNil()):
			block := filledCopy(field.Value)
			reconcileFields(block, views[reflect.Value]{filledCopy(plain), filledCopy(styled), actual})
			field.Value.Set(block)
		case !alike(plain, styled):
		case field.readBack == "computed" && field.Value.IsZero():
			field.Value.Set(actual)
		case field.readBack != "" && !field.IsTuning() && (plain.IsZero() && field.readBack != "given" || field.Value.IsZero()):
		case isBlock && field.readBack == "computed":
			// libvirt drops a block that says nothing, such as a custom CPU without a model.
			block := filledCopy(field.Value)
			reconcileFields(block, views[reflect.Value]{plain, styled, filledCopy(actual)})
			field.Value.Set(block)
		case !alike(styled, actual):
			field.Value.Set(actual)
		}
	}
}

// filledCopy returns a pointer to a copy of the block, or to an empty one.
func filledCopy(block reflect.Value) reflect.Value {
	clone := reflect.New(block.Type().Elem())
	if !block.IsNil() {
		clone.Elem().Set(block.Elem())
	}
	return clone
}

// reconcileList follows each device from state through the renderings to the host. Devices that
// the stylesheet added stay out of state; those added by hand go at its end.
func reconcileList[T any](prior []T, v views[[]T], identity ...func(a, b T) bool) []T {
	loosely := append(slices.Clone(identity), pair.InOrder[T])
	// A rendering holds the devices of state in their order, except where the strongest test says otherwise.
	inPlain := pair.Match(prior, v.plain, identity[0], pair.InOrder[T])
	inStyled := pair.Match(v.plain, v.styled, loosely...)
	inActual := pair.Match(v.styled, v.actual, identity...)

	var result []T
	for i, device := range prior {
		if inPlain[i] < 0 || inStyled[inPlain[i]] < 0 {
			result = append(result, device)
			continue
		}
		styled := inStyled[inPlain[i]]
		if actual := inActual[styled]; actual >= 0 {
			result = append(result, reconcileBlock(device, views[T]{v.plain[inPlain[i]], v.styled[styled], v.actual[actual]}))
		}
	}
	for _, added := range pair.Unmatched(v.actual, inActual) {
		// No configuration has named its tuning.
		for _, attribute := range Attributes(reflect.ValueOf(&added)) {
			if attribute.IsTuning() {
				attribute.Value.SetZero()
			}
		}
		result = append(result, added)
	}
	return result
}
