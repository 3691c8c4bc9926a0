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

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/storage"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

// A kind is a kind of volume whose whole content is in the configuration.
// Its ID is the volume's key, a semicolon, and a UUID that tells one content from the next.
type kind struct {
	description string
	// content holds the attributes that make up the volume. Each of them replaces it.
	content  tfkit.Attributes
	validate func(ctx context.Context, config tfkit.Raw) error
	render   func(config tfkit.Raw) ([]byte, error)
	// parse turns a volume back into attributes. Without it there is no import.
	parse func(data []byte) (map[string]string, error)
}

func (v kind) resource() tfkit.Resource {
	r := tfkit.Resource{
		Description: v.description,
		Schema: tfkit.Attributes{
			"name": tfkit.RequiredString("Name of the volume, unique in its pool.", tfkit.ForceNew, tfkit.IsName),
			"pool": tfkit.OptionalString("Name of the pool. Defaults to `default`.", tfkit.Default(volumekit.DefaultPool), tfkit.IsName),
		},
		Rules: xmlgen.Rules{
			"name": xmlgen.VolumeRules["name"],
			"pool": xmlgen.VolumeRules["pool"],
			"host": {Class: xmlgen.Replace, Note: "Where both hosts see the same file, it is kept."},
		},
		Create: func(ctx context.Context, c *tfkit.Call) error {
			_, err := v.create(ctx, c)
			return err
		},
		Read: func(ctx context.Context, c *tfkit.Call) error {
			_, err := find(ctx, c)
			return err
		},
		Update: update,
		Delete: func(ctx context.Context, c *tfkit.Call) error {
			return volumekit.Delete(ctx, c, xmlgen.VolumeKey(c.Id()))
		},
		Plan:        plan,
		PlanRemoval: planRemoval,
		Movable:     true,
		Validate: func(ctx context.Context, config tfkit.Raw) error {
			if name := config.String("name"); strings.Contains(name, ";") {
				return report.Errorf("name", "%q contains a semicolon, which ends the volume's key in the resource's ID; remove it", name)
			}
			return v.validate(ctx, config)
		},
	}
	for name, attribute := range v.content {
		if attribute.DiffSuppressFunc == nil {
			tfkit.SameWhen(seed.SameText)(attribute)
		}
		attribute.ForceNew = true
		r.Schema[name] = attribute
		r.Rules[name] = xmlgen.Rule{Class: xmlgen.Replace}
	}
	if v.parse != nil {
		r.Import = v.importID
	}
	return r
}

func (v kind) create(ctx context.Context, c *tfkit.Call) (*xmlgen.Volume, error) {
	data, err := v.render(c.Config())
	if err != nil {
		return nil, err
	}
	if len(data) > seed.MaxSize {
		return nil, fmt.Errorf("its content is larger than %d MiB; let the guest download the large parts", seed.MaxSize>>20)
	}
	volume, err := storage.Put(ctx, c.Host.Storage, c.Get("pool").(string), c.Get("name").(string), data, func(key string) {
		c.SetId(key + ";" + uuid.NewString())
	})
	if v.parse == nil {
		err = report.WithDeleteAdvice(err)
	}
	return volume, err
}

// find returns nil for a volume that has vanished, and takes it out of state.
func find(ctx context.Context, c *tfkit.Call) (*xmlgen.Volume, error) {
	return volumekit.Find(ctx, c, xmlgen.VolumeKey(c.Id()))
}

func (v kind) importID(ctx context.Context, c *tfkit.Call) error {
	id, suffix, _ := strings.Cut(c.Id(), ";")
	volume, err := volumekit.FindForImport(ctx, c, id)
	if err != nil {
		return err
	}
	if err := v.download(ctx, c, volume); err != nil {
		return fmt.Errorf("%s cannot be imported as this resource, but can as a libvirt_volume: %w", volume.Path, err)
	}
	// The UUID is fixed because a plan imports anew each time.
	c.SetId(volume.Key + ";" + cmp.Or(suffix, uuid.Nil.String()))
	return c.SetAll(tfkit.Values{"name": volume.Name, "pool": volume.Pool})
}

// errForeignContent marks a volume that was read, or was too large to, and is not of the expected kind.
var errForeignContent = errors.New("its content is of another kind")

// download reads the volume's content into state.
func (v kind) download(ctx context.Context, c *tfkit.Call, volume *xmlgen.Volume) error {
	if volume.File && volume.Length > seed.MaxSize {
		return fmt.Errorf("%w: it is larger than %d MiB", errForeignContent, seed.MaxSize>>20)
	}
	data, err := storage.Get(ctx, c.Host.Storage, volume.Key, seed.MaxSize)
	if err != nil {
		return err
	}
	texts, err := v.parse(data)
	if err != nil {
		return fmt.Errorf("%w: %w", errForeignContent, err)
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

func update(ctx context.Context, c *tfkit.Call) error {
	if c.Move == nil {
		return volumekit.CheckKeptPool(ctx, c, xmlgen.VolumeKey(c.Id()))
	}
	return volumekit.CheckNewPool(ctx, c, xmlgen.VolumeKey(c.Id()))
}
