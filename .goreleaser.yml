# Archives in the registry's layout. Run it through make dist.
version: 2
project_name: terraform-provider-libvirt

builds:
  - binary: "{{ .ProjectName }}_v{{ .Version }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64, freebsd_amd64, freebsd_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .Env.SOURCE_DATE_EPOCH }}"

archives:
  - formats: [zip]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    # Fixed modes and times keep the umask and the time of the checkout out of the archive.
    builds_info: { mode: 0755, mtime: "{{ .Env.SOURCE_DATE }}" }
    files:
      - src: LICENSE
        info: { mode: 0644, mtime: "{{ .Env.SOURCE_DATE }}" }

checksum:
  name_template: "{{ .ProjectName }}_{{ .Version }}_SHA256SUMS"
  extra_files:
    - glob: scripts/terraform-registry-manifest.json
      name_template: "{{ .ProjectName }}_{{ .Version }}_manifest.json"

snapshot:
  version_template: "{{ .Env.VERSION }}"
