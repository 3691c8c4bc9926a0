package seed

import (
	"bytes"
	"context"
	"strings"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
)

func IgnitionResource() tfkit.Resource {
	return kind{
		description: "An Ignition configuration, which Fedora CoreOS, Flatcar and others read at first boot. Give its `id` to a domain's `coreos_ignition`.",
		content:     textOrFile("Ignition JSON, stored without any byte order mark", renderIgnition),
		validate:    validateIgnition,
		render:      func(config tfkit.Raw) ([]byte, error) { return renderIgnition(contentOf(config)) },
		parse:       parseContent,
	}.resource()
}

func CombustionResource() tfkit.Resource {
	return kind{
		description: "A Combustion script, which openSUSE MicroOS and SLE Micro run at first boot. Give its `id` to a domain's `coreos_ignition`, " +
			"and set `fw_cfg_name` to `opt/org.opensuse.combustion/script`.",
		content:  textOrFile("The script, byte for byte", renderCombustion),
		validate: validateCombustion,
		render:   func(config tfkit.Raw) ([]byte, error) { return renderCombustion(contentOf(config)) },
		parse:    parseContent,
	}.resource()
}

// textOrFile is the content attribute. Import stores the text, so a path to that same text is no change.
func textOrFile(what string, render func(seed.Content) ([]byte, error)) tfkit.Attributes {
	return tfkit.Attributes{"content": tfkit.RequiredString(what+", or the path of a file that holds it on the machine that runs Terraform. "+
		"An edit to that file goes unnoticed unless you use `file()`.",
		tfkit.SameWhen(func(before, after string) bool {
			if before == "" {
				return false
			}
			data, err := render(seed.Content(after))
			return err == nil && seed.SameText(before, string(data))
		}))}
}

func contentOf(r tfkit.Raw) seed.Content { return seed.Content(r.String("content")) }

// parseContent drops the zeros that pad a block volume.
func parseContent(data []byte) (map[string]string, error) {
	return map[string]string{"content": string(bytes.TrimRight(data, "\x00"))}, nil
}

func renderCombustion(content seed.Content) ([]byte, error) {
	data, err := content.Bytes()
	if err != nil {
		return nil, report.Errorf("content", "%w", err)
	}
	return data, nil
}

// renderIgnition lets a file be other than JSON, since Container Linux also took cloud-config this way.
func renderIgnition(content seed.Content) ([]byte, error) {
	if content.IsMissingFile() {
		return nil, report.Errorf("content", "the file %q does not exist; give the path of an Ignition file, or its JSON", content)
	}
	data, err := content.Bytes()
	if data = seed.WithoutBOM(data); err == nil && !content.IsFile() {
		err = seed.CheckIgnition(data)
	}
	if err != nil {
		return nil, report.Errorf("content", "%w", err)
	}
	return data, nil
}

func validateIgnition(ctx context.Context, config tfkit.Raw) error {
	content := contentOf(config)
	if !config.Knows("content") {
		return nil
	}
	if content.IsMissingFile() {
		report.Warnf(ctx, "content names no file", "Creating the volume will fail unless %q exists by then.", content)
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
	case content.IsMissingFile():
		report.Warnf(ctx, "content names no file", "Unless that file exists when the volume is created, the path itself becomes the script.")
	case before != "":
		report.Warnf(ctx, "The script may not run", "content starts with %s, which hides its #! line. Remove what is before that line.", before)
	case strings.HasPrefix(firstLine, "#!") && strings.HasSuffix(firstLine, "\r"):
		report.Warnf(ctx, "The script may not run", "content has CRLF line ends, which a shell does not understand. Save it with LF.")
	}
	return err
}
