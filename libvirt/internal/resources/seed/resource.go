// Package seed is the volumes that configure a guest's first boot: cloud-init disks, Ignition and Combustion.
package seed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"terraform-provider-libvirt/libvirt/internal/diskplan"
	"terraform-provider-libvirt/libvirt/internal/domain/migrate"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/session"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// A kind is what differs between the seeds, each a volume whose whole content is in the configuration.
// Its ID is the volume's key, a semicolon, and a UUID that tells one content from the next.
type kind struct {
	// content holds the attributes that make up the volume. Each of them replaces it.
	content tfkit.Attributes
	// secret names the one of them that has a write-only twin, if any.
	secret   string
	validate func(ctx context.Context, config tfkit.Raw) error
	render   func(config tfkit.Raw) ([]byte, error)
	// parse turns a volume back into attributes. Without it there is no import.
	parse func(data []byte) (map[string]string, error)
	// hasFingerprint is set if a refresh reads the content back, whenever the volume's fingerprint has changed.
	hasFingerprint bool
	// ifFileIsMissing says what becomes of content that names no file, if it can name one.
	ifFileIsMissing string
}

func CloudInitResource() tfkit.Resource {
	return kind{content: cloudInitAttributes(), validate: validateCloudInit, render: renderCloudInit}.resource(
		"A NoCloud ISO made from a host name, a key and cloud-config. Each new one has a new instance ID. " +
			"`libvirt_cloudinit_disk` gives control of every file, and can be imported.")
}

func CloudInitDiskResource() tfkit.Resource {
	disk := kind{
		content: cloudInitDiskAttributes(), secret: "user_data", validate: validateCloudInitDisk, render: renderCloudInitDisk, parse: parseCloudInitDisk, hasFingerprint: true,
	}
	r := disk.resource("A NoCloud ISO that configures a guest with cloud-init. Give its `id` to a domain's `cloudinit`.")
	r.Plan = disk.planCloudInitDisk
	return r
}

func IgnitionResource() tfkit.Resource {
	k := textOrFile("Ignition JSON, stored without any byte order mark", validateIgnition, renderIgnition, renderPrivateIgnition)
	k.ifFileIsMissing = "the apply fails"
	return k.resource("An Ignition configuration, which Fedora CoreOS, Flatcar and others read at first boot. Give its `id` to a domain's `coreos_ignition`.")
}

func CombustionResource() tfkit.Resource {
	k := textOrFile("The script, byte for byte", validateCombustion, renderCombustion, renderPrivateCombustion)
	k.ifFileIsMissing = "the path itself becomes the script"
	return k.resource("A Combustion script, which openSUSE MicroOS and SLE Micro run at first boot. Give its `id` to a domain's `coreos_ignition`, " +
		"and set `fw_cfg_name` to `opt/org.opensuse.combustion/script`.")
}

func (k kind) resource(description string) tfkit.Resource {
	r := tfkit.Resource{
		Description: description,
		Schema:      k.attributes(),
		Rules:       k.rules(),
		Create:      k.create,
		Read:        k.read,
		Update:      update,
		Delete:      remove,
		Validate:    k.validateAll,
		Plan:        k.plan,
		MendPlan:    volumekit.MendID(volumekit.OfSeed),
		PlanRemoval: planRemoval,
		Movable:     true,
		Copies:      true,
	}
	if k.parse != nil {
		r.Import = k.importID
	}
	return r
}

// isPrivate reports whether a configuration or state has content that is write-only.
func (k kind) isPrivate(r tfkit.Raw) bool { return r.Int(k.secret+"_wo_version") != 0 }

func (k kind) create(ctx context.Context, c *tfkit.Call) error {
	data, err := k.render(c.Config())
	if err != nil {
		return err
	}
	if len(data) > seed.MaxSize {
		return fmt.Errorf("its content is larger than %d MiB; let the guest download the large parts", seed.MaxSize>>20)
	}
	created := func(key string) { c.SetId(key + ";" + uuid.NewString()) }
	spec := storage.VolumeSpec{Pool: c.Get("pool").(string), Name: c.Get("name").(string), Permissions: volumekit.PermissionsOf(c.Config())}
	private := k.isPrivate(c.Config())
	put := func() error {
		volume, err := storage.Put(ctx, c.Host.Storage, spec, data, private, created)
		if err != nil {
			return err
		}
		if err := volumekit.StorePoolType(c, volume.PoolType); err != nil || !k.hasFingerprint {
			return err
		}
		return c.Set("fingerprint", fingerprint(volume))
	}
	// Under create_before_destroy, the old seed's deletion comes here, in the order that it has without.
	err = volumekit.TakeOver(ctx, c, put(), func(old *xmlgen.Volume, offer diskplan.Offer) error {
		if offer.Recipe != "" {
			return report.Errorf("name", "%q is a libvirt_volume that this apply is yet to destroy, and was left as it is. Choose another name", old.Name)
		}
		if _, err := volumekit.DeleteAt(ctx, c, c.Host, old.Key); err != nil {
			return err
		}
		return put()
	})
	if k.parse == nil || private {
		// An import would read the content into state.
		return report.WithDeleteAdvice(err)
	}
	return err
}

func (k kind) read(ctx context.Context, c *tfkit.Call) error {
	volume, err := volumekit.Refresh(ctx, c, volumekit.OfSeed(c.State()), func(migrate.Place) {})
	if volume == nil || !k.hasFingerprint || volume.Ceph != nil {
		return err
	}
	// The download needs a connection of its own, and is spared while the volume is unwritten.
	stored := c.Get("fingerprint").(string)
	if stored == fingerprint(volume) && volume.Modified != "" {
		return nil
	}
	switch err = k.download(ctx, c, volume); {
	case !errors.Is(err, errForeignContent):
	case strings.HasPrefix(stored, fmt.Sprintf("%d@", volume.Length)):
		// At its old length it is the same file, damaged. No configuration has this text, so the plan replaces it.
		err = c.Set("meta_data", "(the ISO is damaged)")
	default:
		report.Warnf(ctx, "A volume no longer holds a cloud-init ISO", "%s may now be someone else's, so it has left state and will not be deleted: %v. "+
			"Delete it by hand, or choose another name.", volume.Path, err)
		c.SetId("")
		return session.IgnoreRefusal(storage.RecordTakeover(ctx, c.Host.Storage, xmlgen.Takeover{Key: volume.Key}))
	}
	if err != nil {
		return err
	}
	return c.Set("fingerprint", fingerprint(volume))
}

func update(ctx context.Context, c *tfkit.Call) error {
	stored := volumekit.OfSeed(c.State())
	move, err := volumekit.BeginUpdate(ctx, c, stored)
	if err != nil {
		return err
	} else if move != nil {
		return volumekit.Move(ctx, c, stored, move, func() error { return nil })
	}
	ctx, cancel := c.WithTimeout(ctx)
	defer cancel()
	return volumekit.Stay(ctx, c, stored)
}

func remove(ctx context.Context, c *tfkit.Call) error {
	return volumekit.Delete(ctx, c, volumekit.OfSeed(c.State()))
}

func (k kind) importID(ctx context.Context, c *tfkit.Call) error {
	id, suffix, _ := strings.Cut(c.Id(), ";")
	volume, err := volumekit.FindForImport(ctx, c, id)
	if err != nil {
		return err
	}
	if err := k.download(ctx, c, volume); err != nil {
		return fmt.Errorf("%s cannot be imported as this resource, but can as a libvirt_volume: %w", volume.Path, err)
	}
	// The UUID is fixed because a plan imports anew each time.
	c.SetId(volume.Key + ";" + cmp.Or(suffix, uuid.Nil.String()))
	return c.SetAll(tfkit.Values{"name": volume.Name, "pool": volume.Pool})
}

// errForeignContent is for a volume that was read, or was too large to, and is not of the expected kind.
var errForeignContent = errors.New("its content is of another kind")

// download reads the volume's content into state.
func (k kind) download(ctx context.Context, c *tfkit.Call, volume *xmlgen.Volume) error {
	if volume.File && volume.Length > seed.MaxSize {
		return fmt.Errorf("%w: it is larger than %d MiB", errForeignContent, seed.MaxSize>>20)
	}
	data, err := storage.Get(ctx, c.Host.Storage, volume.Key, seed.MaxSize)
	if err != nil {
		return err
	}
	texts, err := k.parse(data)
	if err != nil {
		return fmt.Errorf("%w: %w", errForeignContent, err)
	}
	if k.isPrivate(c.State()) {
		delete(texts, k.secret)
	}
	changed := tfkit.Values{}
	for name, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%w: %s would be binary, and Terraform holds only text", errForeignContent, name)
		}
		if text != c.Get(name) {
			changed[name] = text
		}
	}
	return c.SetAll(changed)
}
