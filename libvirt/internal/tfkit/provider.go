package tfkit

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/validation"

	"terraform-provider-libvirt/libvirt/internal/concurrent"
	"terraform-provider-libvirt/libvirt/internal/hosts"
	"terraform-provider-libvirt/libvirt/internal/planlog"
	"terraform-provider-libvirt/libvirt/internal/report"
	"terraform-provider-libvirt/transport"
)

// NewProvider returns the SDK's provider for these resources and data sources, by their type names.
func NewProvider(resources map[string]Resource, dataSources map[string]DataSource) *schema.Provider {
	provider := &schema.Provider{
		Schema:         providerSchema(),
		ResourcesMap:   map[string]*schema.Resource{},
		DataSourcesMap: map[string]*schema.Resource{},
		ConfigureContextFunc: func(_ context.Context, d *schema.ResourceData) (any, diag.Diagnostics) {
			s, diagnostics := configure(ConfigOf(d))
			for _, r := range resources {
				if r.Configured != nil && !diagnostics.HasError() {
					r.Configured(s)
				}
			}
			return s, diagnostics
		},
	}
	for name, r := range resources {
		provider.ResourcesMap[name] = r.build(name)
	}
	for name, d := range dataSources {
		provider.DataSourcesMap[name] = d.build(name)
	}
	return provider
}

const defaultURI = "qemu:///system"

// Settings is a configured provider block.
type Settings struct {
	Hosts hosts.Registry
	// CacheDir is cache_dir as the user wrote it.
	CacheDir string
	// ParallelRestarts is max_parallel_restarts, and at least 1.
	ParallelRestarts int
	// ParallelMigrations is max_parallel_migrations, and at least 1.
	ParallelMigrations int
	MigrationTLS       bool
	// Owner is empty while ownerUnknown is set, and the hosts then count as unknown too.
	Owner        string
	ownerUnknown bool
	Log          planlog.Log
	// refreshed has the IDs of the objects that this run has read.
	refreshed concurrent.Map[string, bool]
}

// settingsOf returns the SDK's meta value, which is missing until the provider is configured.
func settingsOf(meta any) *Settings {
	if s, configured := meta.(*Settings); configured {
		return s
	}
	return &Settings{Hosts: hosts.Registry{Unknown: true}}
}

// HostOf returns the host that holds an object in state.
func (s *Settings) HostOf(state Raw) (*hosts.Host, error) {
	return s.Hosts.Holding(state.String("host"), state.String("host_uri"))
}

func (s *Settings) moveOf(ctx context.Context, state Raw, wanted string) (*hosts.Move, error) {
	return s.Hosts.MoveOf(ctx, state.String("host"), state.String("host_uri"), wanted)
}

func providerSchema() Attributes {
	return Attributes{
		"uri": OptionalString("libvirt URI of the default host, such as `qemu+ssh://user@host/system`. " +
			"Defaults to `LIBVIRT_DEFAULT_URI`, then `qemu:///system`."),
		"hosts": OptionalMap("Further hosts, as a map from a name to a URI. Resources choose one with `host`. Only hosts in use are dialled."),
		"offline_hosts": OptionalStrings("Hosts that are down, as keys of `hosts`, or as the URI of the default host. They are not dialled, " +
			"what state has on them stands, and a change to any of it is refused."),
		"cache_dir": OptionalString("Directory that keeps downloaded images, or `off`. " +
			"Defaults to `terraform-provider-libvirt` in the user's cache directory."),
		"owner": OptionalText("Name of this workspace or team, which is recorded in its guests and networks. A volume or network that " +
			"a guest of another owner uses is never deleted, and that guest is never stopped."),
		"max_parallel_restarts": OptionalInt("How many guests may restart at once to apply a change. Defaults to 1.",
			validated(validation.ToDiagFunc(validation.IntAtLeast(0)))),
		"max_parallel_migrations": OptionalInt("How many guests may move to another host at once. Defaults to 1.",
			validated(validation.ToDiagFunc(validation.IntAtLeast(0)))),
		"migration_tls": OptionalBool("Have QEMU encrypt the memory and disks of a running guest on their way to another host. " +
			"Both hosts need QEMU's certificates. Defaults to false."),
		"ssh": OptionalBlock("Credentials for SSH URIs, given inline instead of through files.", Attributes{
			"private_key": OptionalString("Private key in PEM or OpenSSH form. It is offered first.", Sensitive),
			"passphrase":  OptionalString("Passphrase of an encrypted private key.", Sensitive),
			"password":    OptionalString("Password, for password and keyboard-interactive authentication.", Sensitive),
			"host_key":    OptionalString("Public keys that the hosts may present, one per line. They replace the known_hosts files."),
		}),
	}
}

func configure(config Raw) (*Settings, diag.Diagnostics) {
	s := &Settings{
		CacheDir:           config.String("cache_dir"),
		ParallelRestarts:   max(1, config.Int("max_parallel_restarts")),
		ParallelMigrations: max(1, config.Int("max_parallel_migrations")),
		MigrationTLS:       config.Bool("migration_tls"),
		// A line break, as from file(), would not survive in an XML attribute.
		Owner:        strings.Join(strings.Fields(config.String("owner")), " "),
		ownerUnknown: !config.Knows("owner"),
	}
	if !config.Knows("owner", "uri", "hosts", "offline_hosts", "ssh") {
		s.Hosts.Unknown = true
		return s, nil
	}

	ssh := config.Block("ssh")
	options := transport.Options{
		PrivateKey: ssh.String("private_key"), Passphrase: ssh.String("passphrase"),
		Password: ssh.String("password"), HostKey: ssh.String("host_key"),
	}
	if err := transport.CheckHostKey(options.HostKey); err != nil {
		return nil, diagnose("Invalid provider configuration", report.Errorf("ssh.0.host_key", "%w", err))
	}
	uris := config.StringMap("hosts")
	if _, ok := uris[""]; ok {
		return nil, diagnose("Invalid provider configuration", report.Errorf("hosts", "a host's name must not be empty"))
	}
	given := cmp.Or(config.String("uri"), os.Getenv("LIBVIRT_DEFAULT_URI"))
	uris[""] = cmp.Or(given, defaultURI)

	s.Hosts.Implicit = given == ""
	s.Hosts.ByName = map[string]*hosts.Host{}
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
		s.Hosts.ByName[name] = byURI[uri]
	}
	return s, append(warnings, s.setOffline(config.Strings("offline_hosts"), uris[""])...)
}

// blameURI says where a host's URI came from.
func blameURI(config Raw, name string, err error) error {
	switch {
	case name != "":
		return report.Errorf("hosts", "%q: %w", name, err)
	case config.String("uri") == "":
		return fmt.Errorf("LIBVIRT_DEFAULT_URI: %w", err)
	}
	return report.Errorf("uri", "%w", err)
}
