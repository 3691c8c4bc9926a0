package libvirt

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/validation"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/transport"
)

const defaultURI = "qemu:///system"

// settings is a configured provider block.
type settings struct {
	hosts hosts.Registry
	// cacheDir is cache_dir as the user wrote it.
	cacheDir string
	// parallelRestarts is max_parallel_restarts, and at least 1.
	parallelRestarts int
	// owner is empty while ownerUnknown is set, and the hosts then count as unknown too.
	owner        string
	ownerUnknown bool
	log          planlog.Log
	// refreshed has the IDs of the objects that this run has read.
	refreshed concurrent.Map[string, bool]
}

// settingsOf returns the SDK's meta value, which is missing until the provider is configured.
func settingsOf(meta any) *settings {
	if s, configured := meta.(*settings); configured {
		return s
	}
	return &settings{hosts: hosts.Registry{Unknown: true}}
}

func providerSchema() attributes {
	return attributes{
		"uri": optionalString("libvirt URI of the default host, such as `qemu+ssh://user@host/system`. " +
			"Defaults to `LIBVIRT_DEFAULT_URI`, then `qemu:///system`."),
		"hosts": optionalMap("Further hosts, as a map from a name to a URI. Resources choose one with `host`. Only hosts in use are dialled."),
		"cache_dir": optionalString("Directory that keeps downloaded images, or `off`. " +
			"Defaults to `terraform-provider-libvirt` in the user's cache directory."),
		"owner": optionalText("Name of this workspace or team, which is recorded in its guests and networks. A volume or network that " +
			"a guest of another owner uses is never deleted, and that guest is never stopped."),
		"max_parallel_restarts": optionalInt("How many guests may restart at once to apply a change. Defaults to 1.",
			validated(validation.ToDiagFunc(validation.IntAtLeast(0)))),
		"ssh": oneBlock("Credentials for SSH URIs, given inline instead of through files.", attributes{
			"private_key": optionalString("Private key in PEM or OpenSSH form. It is offered first.", sensitive),
			"passphrase":  optionalString("Passphrase of an encrypted private key.", sensitive),
			"password":    optionalString("Password, for password and keyboard-interactive authentication.", sensitive),
			"host_key":    optionalString("Public keys that the hosts may present, one per line. They replace the known_hosts files."),
		}),
	}
}

func configure(config raw) (*settings, diag.Diagnostics) {
	s := &settings{
		cacheDir:         config.str("cache_dir"),
		parallelRestarts: max(1, config.integer("max_parallel_restarts")),
		// A line break, as from file(), would not survive in an XML attribute.
		owner:        strings.Join(strings.Fields(config.str("owner")), " "),
		ownerUnknown: !config.knows("owner"),
	}
	if !config.knows("owner", "uri", "hosts", "ssh") {
		s.hosts.Unknown = true
		return s, nil
	}

	ssh := config.block("ssh")
	options := transport.Options{
		PrivateKey: ssh.str("private_key"), Passphrase: ssh.str("passphrase"),
		Password: ssh.str("password"), HostKey: ssh.str("host_key"),
	}
	if err := transport.CheckHostKey(options.HostKey); err != nil {
		return nil, diagnose("Invalid provider configuration", report.Errorf("ssh.0.host_key", "%w", err))
	}
	uris := config.stringMap("hosts")
	if _, ok := uris[""]; ok {
		return nil, diagnose("Invalid provider configuration", report.Errorf("hosts", "a host's name must not be empty"))
	}
	given := cmp.Or(config.str("uri"), os.Getenv("LIBVIRT_DEFAULT_URI"))
	uris[""] = cmp.Or(given, defaultURI)

	s.hosts.Implicit = given == ""
	s.hosts.ByName = map[string]*hosts.Host{}
	byURI := map[string]*hosts.Host{}
	var warnings diag.Diagnostics
	for name, uri := range uris {
		if byURI[uri] == nil {
			dialer, err := transport.New(uri, options)
			if err != nil {
				return nil, diagnose("Invalid libvirt URI", blameURI(config, name, err))
			}
			if dialer.RunsSystemSSH() && options != (transport.Options{}) {
				warnings = append(warnings, diag.Diagnostic{
					Severity: diag.Warning, Summary: "The ssh block does not apply to a host",
					Detail: fmt.Sprintf("%s is reached through the system's ssh, which gets neither the block's credentials nor its host_key. "+
						"To use them, write qemu+ssh:// without the parameter command.", dialer),
				})
			}
			byURI[uri] = hosts.New(dialer)
		}
		s.hosts.ByName[name] = byURI[uri]
	}
	return s, warnings
}

// blameURI says where a host's URI came from.
func blameURI(config raw, name string, err error) error {
	switch {
	case name != "":
		return report.Errorf("hosts", "%q: %w", name, err)
	case config.str("uri") == "":
		return fmt.Errorf("LIBVIRT_DEFAULT_URI: %w", err)
	}
	return report.Errorf("uri", "%w", err)
}
