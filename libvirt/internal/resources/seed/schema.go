package seed

import (
	"context"
	"maps"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/resources/volumekit"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/xmlgen"
)

func (k kind) attributes() tfkit.Attributes {
	all := tfkit.Attributes{
		"name":               tfkit.RequiredString("Name of the volume, unique in its pool.", tfkit.ForceNew, tfkit.IsName),
		"pool":               tfkit.OptionalString("Name of the pool. Defaults to `default`.", tfkit.Default(volumekit.DefaultPool), tfkit.IsName),
		volumekit.MovingFrom: volumekit.MovingFromAttribute(),
		volumekit.TakeoverID: volumekit.TakeoverIDAttribute(),
		volumekit.PoolType:   volumekit.PoolTypeAttribute(),
	}
	defaultMode := "Defaults to `0644`, which lets every user of the host read it."
	if k.secret != "" {
		maps.Copy(all, tfkit.WriteOnly(k.secret, tfkit.ForceNew))
		defaultMode = "Defaults to `0600` with `" + k.secret + "_wo`, and otherwise to `0644`, which lets every user of the host read it."
	}
	all["permissions"] = volumekit.PermissionsBlock("the volume", defaultMode)
	if k.hasFingerprint {
		all["fingerprint"] = tfkit.ComputedString("Length and modification time of the volume. A refresh downloads the ISO only when they have changed.")
	}
	maps.Copy(all, k.content)
	return all
}

func (k kind) rules() xmlgen.Rules {
	rules := k.contentRules()
	rules["pool"] = xmlgen.Rule{Class: xmlgen.Replace, Note: "A pool on the same directory, as after a rename, keeps it. Together with `host` it says where it moves."}
	rules["host"] = xmlgen.Rule{Class: xmlgen.Live, Note: "It moves together with its guest. It is replaced if the plan cannot tell that its new pool holds files."}
	rules["permissions"] = xmlgen.Rule{Class: xmlgen.Replace, Note: "Those that the file has already are only recorded."}
	if k.secret != "" {
		rules[k.secret+"_wo"] = xmlgen.Rule{Class: xmlgen.Live, Note: "It is read only when `" + k.secret + "_wo_version` changes."}
	}
	return rules
}

// contentRules are those of the attributes whose every change replaces the seed.
func (k kind) contentRules() xmlgen.Rules {
	rules := xmlgen.Rules{"name": xmlgen.VolumeRules["name"]}
	for name := range k.content {
		rules[name] = xmlgen.Rule{Class: xmlgen.Replace}
	}
	if k.secret != "" {
		rules[k.secret+"_wo_version"] = xmlgen.Rule{Class: xmlgen.Replace}
	}
	return rules
}

var optionalContent = tfkit.OptionalString.With(tfkit.ForceNew, tfkit.SameWhen(seed.SameText))

func cloudInitAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"local_hostname": optionalContent("Host name of the guest."),
		"user_data": optionalContent("Cloud-config YAML. A missing `#cloud-config` line is added. " +
			"The text is otherwise unchanged, unless `ssh_authorized_key` is merged into it."),
		"ssh_authorized_key": optionalContent("Public SSH key for the default user. `ssh_authorized_keys` in `user_data` takes precedence over it."),
	}
}

func cloudInitDiskAttributes() tfkit.Attributes {
	return tfkit.Attributes{
		"user_data": optionalContent("The `user-data` file, byte for byte. " +
			"A guest that has already booted runs new user data only if `instance-id` in `meta_data` changes too."),
		"meta_data":      optionalContent("The `meta-data` file, byte for byte. No `instance-id` is added."),
		"network_config": optionalContent("The `network-config` file, byte for byte."),
		"vendor_data":    optionalContent("The `vendor-data` file, byte for byte. The disk has none if this is empty."),
	}
}

// textOrFile is the kind with the one attribute content. Import stores the text, so a path to that same text is no change.
// Its write-only twin is always the text, since an error would have to repeat a path.
func textOrFile(what string, validate func(context.Context, tfkit.Raw) error, render func(seed.Content) ([]byte, error), renderPrivate func(string) ([]byte, error)) kind {
	same := func(before, after string) bool {
		if before == "" {
			return false
		}
		data, err := render(seed.Content(after))
		return err == nil && seed.SameText(before, string(data))
	}
	content := tfkit.OptionalString(what+", or the path of a file that holds it on the machine that runs Terraform. "+
		"An edit to that file goes unnoticed unless you use `file()`. Set either this or `content_wo`. `content_wo` takes only the text, not a path.", tfkit.ForceNew, tfkit.SameWhen(same))
	return kind{
		content: tfkit.Attributes{"content": content}, secret: "content", parse: parseContent,
		validate: func(ctx context.Context, config tfkit.Raw) error {
			switch private := config.String("content_wo"); {
			case private != "":
				_, err := renderPrivate(private)
				return err
			case !config.Get("content").IsNull():
				return validate(ctx, config)
			case config.Knows("content_wo"):
				return report.Errorf("content", "it is required, unless content_wo is set")
			}
			return nil
		},
		render: func(config tfkit.Raw) ([]byte, error) {
			if private := config.String("content_wo"); private != "" {
				return renderPrivate(private)
			}
			return render(contentOf(config))
		},
	}
}

func (k kind) validateAll(ctx context.Context, config tfkit.Raw) error {
	if name := config.String("name"); strings.Contains(name, ";") {
		return report.Errorf("name", "%q contains a semicolon, which ends the volume's key in the resource's ID; remove it", name)
	}
	if k.secret != "" {
		if err := tfkit.CheckWriteOnly(config, k.secret); err != nil {
			return err
		}
	}
	return k.validate(ctx, config)
}

func validateCloudInit(_ context.Context, config tfkit.Raw) error {
	_, err := decodeCloudInit(config)
	return err
}

func validateCloudInitDisk(ctx context.Context, config tfkit.Raw) error {
	for _, name := range []string{"user_data", "user_data_wo", "vendor_data"} {
		if found := seed.BeforeHeader(config.String(name)); found != "" {
			report.Warnf(ctx, "cloud-init may ignore "+name, "%s starts with %s, and reaches the guest as it is. "+
				"cloud-init needs a line such as #cloud-config at the very start. Remove what is before it.", name, found)
		}
	}
	return nil
}

func validateIgnition(ctx context.Context, config tfkit.Raw) error {
	content := contentOf(config)
	if !config.Knows("content") || content.IsMissingFile() {
		return nil
	}
	data, err := renderIgnition(content)
	if err != nil {
		return err
	}
	if err := seed.CheckIgnition(data); err != nil {
		report.Warnf(ctx, "Ignition will reject content", "%q is uploaded as it is, but %v.", content, err)
	}
	return nil
}

func validateCombustion(ctx context.Context, config tfkit.Raw) error {
	content := contentOf(config)
	data, err := renderCombustion(content)
	firstLine, _, _ := strings.Cut(string(data), "\n")
	switch before := seed.BeforeHeader(string(data)); {
	case before != "":
		report.Warnf(ctx, "The script may not run", "content starts with %s, which hides its #! line. Remove what is before that line.", before)
	case strings.HasPrefix(firstLine, "#!") && strings.HasSuffix(firstLine, "\r"):
		report.Warnf(ctx, "The script may not run", "content has CRLF line ends, which a shell does not understand. Save it with LF.")
	}
	return err
}
