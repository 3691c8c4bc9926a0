package seed

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"terraform-provider-libvirt/transport/bom"
)

const (
	byteOrderMark = "\ufeff"
	cloudConfig   = "#cloud-config"
	keysField     = "ssh_authorized_keys"
)

// BeforeHeader names what stands before a first line such as #cloud-config or #!/bin/sh, or returns "".
func BeforeHeader(text string) string {
	trimmed := strings.TrimLeft(text, byteOrderMark+" \t\r\n")
	prefix := text[:len(text)-len(trimmed)]
	switch {
	case prefix == "" || !header.MatchString(trimmed):
		return ""
	case strings.Contains(prefix, byteOrderMark):
		return "a byte order mark (BOM)"
	case strings.Contains(prefix, "\n"):
		return "a blank line"
	}
	return "indentation"
}

// header matches a first line by which cloud-init tells its formats apart.
var header = regexp.MustCompile(`^(?i:#cloud-|#!|#include|#part-handler|## *template:|Content-Type:)`)

// InstanceID returns the instance-id in meta-data, or "" if it has none.
func InstanceID(metaData string) string {
	var fields struct {
		ID string `yaml:"instance-id"`
	}
	if yaml.Unmarshal([]byte(metaData), &fields) != nil {
		return ""
	}
	return fields.ID
}

// SameText reports whether two texts are equal, or are one JSON value laid out in two ways.
// Terraform lays JSON out anew when it generates configuration for an import.
func SameText(a, b string) bool {
	if a == b || !json.Valid([]byte(a)) || !json.Valid([]byte(b)) {
		return a == b
	}
	var values [2]any
	for i, text := range []string{a, b} {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if decoder.Decode(&values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// Simple is a cloud-init disk described by its purpose instead of by its files.
type Simple struct {
	Hostname, UserData, SSHKey string
}

// NoCloud returns the files, with an instance ID made from the time.
func (s Simple) NoCloud(now time.Time) (NoCloud, error) {
	userData, err := s.userData()
	if err != nil {
		return NoCloud{}, err
	}
	metaData, err := yaml.Marshal(struct {
		ID       string `yaml:"instance-id"`
		Hostname string `yaml:"local-hostname,omitempty"`
	}{"created-at-" + now.UTC().Format("20060102T150405.000000000Z"), s.Hostname})
	return NoCloud{UserData: userData, MetaData: string(metaData)}, err
}

// userData keeps the user's bytes unless a key has to be merged into them.
func (s Simple) userData() (string, error) {
	text := s.UserData
	if BeforeHeader(text) != "" {
		text = strings.TrimLeft(bom.Strip(text), "\r\n")
	}
	if !header.MatchString(text) {
		text = cloudConfig + "\n" + bom.Strip(text)
	}
	key := strings.TrimSpace(s.SSHKey)
	if !strings.HasPrefix(text, cloudConfig) {
		if key != "" {
			return "", errors.New("ssh_authorized_key can only be merged into #cloud-config; install the key from user_data instead")
		}
		return text, nil
	}
	settings, err := parseCloudConfig(text)
	if err != nil || key == "" {
		return text, err
	}
	for i := 0; i < len(settings.Content); i += 2 {
		if settings.Content[i].Value == keysField {
			return text, nil
		}
	}
	var name, keys yaml.Node
	if err := errors.Join(name.Encode(keysField), keys.Encode([]string{key})); err != nil {
		return "", err
	}
	settings.Content = append(settings.Content, &name, &keys)
	merged, err := yaml.Marshal(settings)
	return cloudConfig + "\n" + strings.TrimPrefix(string(merged), cloudConfig+"\n"), err
}

var yamlLine = regexp.MustCompile(`line \d+`)

func parseCloudConfig(text string) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		// The parser's own message can quote the text, which may be secret.
		return nil, fmt.Errorf("it is not valid YAML%s", strings.TrimSuffix(" near "+yamlLine.FindString(err.Error()), " near "))
	}
	switch {
	case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case document.Content[0].Kind != yaml.MappingNode:
		return nil, errors.New("it must be a YAML mapping, such as \"hostname: web\", or start with a line such as #!/bin/sh")
	}
	return document.Content[0], nil
}
