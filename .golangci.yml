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
    # Imports go one way: libvirt, object packages, session and helpers, xmlgen and transport.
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
            - { pkg: github.com/digitalocean/go-libvirt, desc: "RPC belongs to the internal packages" }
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
        objects:
          list-mode: lax
          files: ["**/internal/{storage,network,nwfilter,host}/*.go", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal/domain, desc: "domain builds on the other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/storage, desc: "only domain uses other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/network, desc: "only domain uses other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/nwfilter, desc: "only domain uses other objects" }
            - { pkg: terraform-provider-libvirt/libvirt/internal/host, desc: "only domain uses other objects" }
        helpers:
          list-mode: lax
          files: ["**/internal/{image,seed,xslt,poll,report}/**", "!$test"]
          allow:
            - terraform-provider-libvirt/libvirt/internal/poll
            - terraform-provider-libvirt/libvirt/internal/report
            - terraform-provider-libvirt/libvirt/internal/xslt/
          deny:
            - { pkg: github.com/digitalocean/go-libvirt, desc: "helpers make no RPC" }
            - { pkg: terraform-provider-libvirt/libvirt/internal, desc: "helpers know no host or object" }
        session:
          list-mode: lax
          files: ["**/internal/session/*.go", "!$test"]
          allow:
            - terraform-provider-libvirt/libvirt/internal/poll
            - terraform-provider-libvirt/libvirt/internal/report
          deny:
            - { pkg: terraform-provider-libvirt/libvirt/internal, desc: "a session knows no object" }
        xmlgen:
          list-mode: lax
          files: ["**/xmlgen/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/transport, desc: "xmlgen does no I/O" }
            - { pkg: github.com/digitalocean/go-libvirt, desc: "xmlgen does no I/O" }
            - { pkg: os, desc: "xmlgen does no I/O" }
            - { pkg: net/http, desc: "xmlgen does no I/O" }
        transport:
          list-mode: lax
          files: ["**/transport/**", "!$test"]
          deny:
            - { pkg: terraform-provider-libvirt/xmlgen, desc: "transport knows no libvirt object" }
            - { pkg: libvirt.org/go/libvirtxml, desc: "transport knows no libvirt object" }
