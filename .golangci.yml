version: "2"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [terraform-provider-libvirt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - dupl
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [dupl, unparam]
  settings:
    misspell:
      ignore-rules: [exportfs]
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # Errors are read by users, and may be whole sentences.
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022, -QF*]
    # Imports go one way: libvirt, resources, tfkit, planlog, hosts, domain, guest, the other objects, session, helpers, xmlgen and transport.
    # In a lax list, the longest matching prefix decides.
    depguard:
      rules:
        everywhere:
          list-mode: lax
          files: ["!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/scripts, desc: "the lab is for tests" }
            - { pkg: libvirt.org/go/libvirt$, desc: "it needs cgo" }
        provider:
          list-mode: lax
          files: ["**/libvirt/*.go", "**/internal/tfkit/**", "**/internal/resources/**", "!$test"]
          deny:
            - { pkg: github.com/digitalocean/go-libvirt, desc: "RPC belongs to the object packages" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/session/wire, desc: "RPC belongs to the object packages" }
            - { pkg: libvirt.org/go/libvirtxml, desc: "XML belongs to xmlgen" }
            - { pkg: github.com/beevik/etree, desc: "XML belongs to xmlgen" }
        below-the-provider:
          list-mode: lax
          files: ["**/libvirt/internal/**", "!**/internal/tfkit/**", "!**/internal/resources/**", "**/xmlgen/**", "**/transport/**"]
          deny:
            - { pkg: github.com/hashicorp/terraform-plugin-sdk, desc: "only libvirt, resources and tfkit know the SDK" }
            - { pkg: github.com/hashicorp/terraform-plugin-go, desc: "only libvirt, resources and tfkit know the SDK" }
            - { pkg: github.com/hashicorp/go-cty, desc: "only libvirt, resources and tfkit know the SDK" }
            - { pkg: terraform-provider-libvirt/libvirt$, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/resources, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/tfkit, desc: "imports go downwards" }
        resources:
          list-mode: lax
          files: ["**/internal/resources/**", "!$test"]
          allow:
            - terraform-provider-libvirt/libvirt/internal/resources/volumekit
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/resources, desc: "what resources share goes in tfkit or volumekit" }
        tfkit:
          list-mode: lax
          files: ["**/internal/{tfkit,planlog}/**", "!$test"]
          allow:
            - terraform-provider-libvirt/libvirt/internal/concurrent
            - terraform-provider-libvirt/libvirt/internal/hosts
            - terraform-provider-libvirt/libvirt/internal/planlog
            - terraform-provider-libvirt/libvirt/internal/report
            - terraform-provider-libvirt/libvirt/internal/session$
            - terraform-provider-libvirt/libvirt/internal/xslt
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal, desc: "the kit knows no resource or object" }
        hosts:
          list-mode: lax
          files: ["**/internal/hosts/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/planlog, desc: "imports go downwards" }
        domain:
          list-mode: lax
          files: ["**/internal/{domain,guest,secret}/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/hosts, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/planlog, desc: "imports go downwards" }
        guest:
          list-mode: lax
          files: ["**/internal/guest/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/domain, desc: "domain builds on a guest's handle" }
        objects:
          list-mode: lax
          files: ["**/internal/{storage,network,nwfilter,host}/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/domain, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/guest, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/hosts, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/planlog, desc: "imports go downwards" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/storage$, desc: "only domain and guest use other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/network$, desc: "only domain and guest use other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/nwfilter$, desc: "only domain and guest use other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/host$, desc: "only domain and guest use other objects" }
        session:
          list-mode: lax
          files: ["**/internal/session/**", "!$test"]
          allow:
            - terraform-provider-libvirt/libvirt/internal/concurrent
            - terraform-provider-libvirt/libvirt/internal/poll
            - terraform-provider-libvirt/libvirt/internal/report
            - terraform-provider-libvirt/libvirt/internal/session/wire
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal, desc: "a session knows no object" }
        wire:
          list-mode: lax
          files: ["**/internal/session/wire/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/session$, desc: "a session builds on the wire" }
        helpers:
          list-mode: lax
          files: ["**/internal/{concurrent,diskplan,image,luks,poll,report,seed,xslt}/**", "!$test"]
          allow:
            - terraform-provider-libvirt/libvirt/internal/concurrent
            - terraform-provider-libvirt/libvirt/internal/poll
            - terraform-provider-libvirt/libvirt/internal/report
            - terraform-provider-libvirt/libvirt/internal/xslt/
          deny:
            - { pkg: github.com/digitalocean/go-libvirt, desc: "helpers make no RPC" }
            - { pkg: terraform-provider-libvirt/libvirt/internal, desc: "helpers know no host or object" }
        xmlgen:
          list-mode: lax
          files: ["**/xmlgen/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/transport, desc: "xmlgen does no I/O" }
            - { pkg: github.com/digitalocean/go-libvirt, desc: "xmlgen does no I/O" }
            - { pkg: os, desc: "xmlgen does no I/O" }
            - { pkg: net/http, desc: "xmlgen does no I/O" }
        xmltree:
          list-mode: lax
          files: ["**/xmlgen/internal/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/xmlgen$, desc: "a generic tree knows no libvirt object" }
            - { pkg: libvirt.org/go/libvirtxml, desc: "a generic tree knows no libvirt object" }
        transport:
          list-mode: lax
          files: ["**/transport/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/xmlgen, desc: "transport knows no libvirt object" }
            - { pkg: libvirt.org/go/libvirtxml, desc: "transport knows no libvirt object" }
