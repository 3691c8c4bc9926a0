package seed

import (
	"bytes"
	"fmt"
	"time"

	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/libvirt/internal/seed"
	"terraform-provider-libvirt/libvirt/internal/tfkit"
	"terraform-provider-libvirt/transport/bom"
	"terraform-provider-libvirt/xmlgen"
)

func renderCloudInit(config tfkit.Raw) ([]byte, error) {
	files, err := decodeCloudInit(config)
	if err != nil {
		return nil, err
	}
	return files.Image()
}

func renderCloudInitDisk(config tfkit.Raw) ([]byte, error) {
	return decodeCloudInitDisk(config).Image()
}

func parseCloudInitDisk(image []byte) (map[string]string, error) {
	n, err := seed.ReadImage(image)
	return map[string]string{"user_data": n.UserData, "meta_data": n.MetaData, "network_config": n.NetworkConfig, "vendor_data": n.VendorData}, err
}

func decodeCloudInit(r tfkit.Raw) (seed.NoCloud, error) {
	simple := seed.Simple{Hostname: r.String("local_hostname"), UserData: r.String("user_data"), SSHKey: r.String("ssh_authorized_key")}
	files, err := simple.NoCloud(time.Now())
	if err != nil {
		return files, report.Errorf("user_data", "%w", err)
	}
	return files, nil
}

func decodeCloudInitDisk(r tfkit.Raw) seed.NoCloud {
	return seed.NoCloud{
		UserData: r.Either("user_data"), MetaData: r.String("meta_data"), NetworkConfig: r.String("network_config"), VendorData: r.String("vendor_data"),
	}
}

func fingerprint(volume *xmlgen.Volume) string {
	return fmt.Sprintf("%d@%s", volume.Length, volume.Modified)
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
	// Ignition reads only plain UTF-8.
	if data = bom.Strip(data); err == nil && !content.IsFile() {
		err = seed.CheckIgnition(data)
	}
	if err != nil {
		return nil, report.Errorf("content", "%w", err)
	}
	return data, nil
}

func renderPrivateIgnition(text string) ([]byte, error) {
	data := bom.Strip([]byte(text))
	if err := seed.CheckIgnition(data); err != nil {
		return nil, report.Errorf("content_wo", "%w", err)
	}
	return data, nil
}

func renderPrivateCombustion(text string) ([]byte, error) { return []byte(text), nil }
