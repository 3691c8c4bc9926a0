# Each target installs what it needs and says so. `make help` lists them.

export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath
export TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/terraform-provider-libvirt/tools
export PATH := $(TOOLS)/bin:$(PATH)

# Settings come from the command line only: make has an AS of its own, and CI systems often set VERSION.
AS :=
VERSION :=
MIRROR :=
ARCHIVE :=
URI :=
IMAGE :=
COMMIT :=
RUN :=
TARGETS :=
GPG_KEY :=
DIST := dist

binary := bin/terraform-provider-libvirt
release := $(or $(patsubst v%,%,$(shell git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null)),0.1.0)
destination = --as "$$AS" --version "$$VERSION" --mirror "$$MIRROR"
export AS VERSION MIRROR ARCHIVE URI IMAGE RUN COMMIT GPG_KEY
acceptance := go test -vet=off -count=1 -timeout 30m -parallel 4 ./libvirt/acceptance

machine := LIBVIRT_LAB_SYSTEM=machine

# Only Debian 13's lab has Ceph, so that benchmark has a run of its own.
bench = scripts/with-lab tiny go test -vet=off -timeout 0 -benchtime 1x ./scripts/bench \
	-classic '$(abspath $(CLASSIC))' -runs '$(or $(RUNS),3)' -slow-runs '$(or $(SLOW_RUNS),1)'

# The short sets cover each kind of resource, and what differs most between the two tools, or between versions of libvirt.
on_terraform := ^Test(SharedConfig|InstallFromArchive|SwitchInCI|ExamplesAreValid|PlanSaysWhatIsLost|Protection$$|StoppedGuestKeepsOverlays|UpgradeFromRelease|WriteOnly|Query|StalePlan)|Generate
on_machine := ^Test(SharedConfig|LiveChanges|SnapshotReverts|MigrationOfAStack|ExampleMaintenance|TakeoverFromFixtures|UpgradeFromRelease|ExampleBackup|DomainFollowsItsNetwork)

.PHONY: bench build install uninstall dist demo unit test test-machine test-host test-terraform test-cloud-init lint api-check record-release docs docs-check setup tofu clean help
.NOTPARALLEL:

build: ## build bin/terraform-provider-libvirt
	go build -ldflags '-s -w -X main.version=$(release)' -o $(binary) .

install: $(if $(ARCHIVE),,build) ## install for this user [AS=dmacvicar/libvirt VERSION=0.6.14 MIRROR=dir ARCHIVE=zip]
	@scripts/install $(destination) "$${ARCHIVE:-$(binary)}"

uninstall: ## undo install [AS= VERSION= MIRROR=]
	@scripts/install $(destination) --remove

dist: ## build the release archives in dist/ [VERSION=1.2.3 TARGETS='linux_amd64 ...' GPG_KEY=fingerprint]
	@scripts/setup goreleaser
	scripts/dist '$(or $(VERSION:v%=%),$(release))' '$(DIST)' $(TARGETS)

demo: build ## boot a guest, print its address and clean up [URI=qemu+ssh://host/system IMAGE=file-or-url]
	@scripts/setup $(if $(and $(URI),$(IMAGE)),,packages) cli
	@$(if $(URI),,$(machine) scripts/with-lab tiny) scripts/demo "$$URI" "$$IMAGE"

unit: ## run the tests that need no root, no lab and nothing installed [RUN=pattern]
	go test -vet=off -run "$$RUN" $$(go list ./... | grep -v '/acceptance$$')
	@echo 'Skipped: all tests that need the lab, which has a real libvirtd. Run make test for those.'

test: setup ## run all tests on Debian 13's libvirt, and a short set on the machine's own [RUN=pattern]
	scripts/with-lab tiny scripts/test -run "$$RUN"
	$(if $(RUN),,@$(MAKE) --no-print-directory test-machine)

test-machine: setup ## run the short set on the machine's own libvirt [RUN=. for all]
	$(machine) scripts/with-lab tiny $(if $(RUN),scripts/test -run "$$RUN",$(acceptance) -run '$(on_machine)')

test-host: setup ## boot a stock Debian 13 in an emulated VM, and drive it over SSH (slow) [RUN=pattern]
	scripts/with-lab tiny,cloud,host scripts/whole-host with \
		go test -vet=off -count=1 -timeout 3h -v ./libvirt/acceptance -run "$${RUN:-^TestWholeHost}"

test-terraform: setup ## run a short set of acceptance tests under Terraform [RUN=. for all]
	@scripts/setup terraform
	TF_ACC_TERRAFORM_PATH=terraform scripts/with-lab tiny $(acceptance) -run "$${RUN:-$(on_terraform)}"

test-cloud-init: setup ## boot a guest with the real cloud-init (slow)
	LIBVIRT_LAB_CLOUD_INIT=1 scripts/with-lab cloud $(acceptance) -v -run '^TestRealCloudInit'

bench: ## time real applies in the lab [CLASSIC=binary RUN=pattern RUNS=3 SLOW_RUNS=1]
	@scripts/setup packages cli
	$(machine) $(bench) -bench "$${RUN:-.}"
	@if echo BenchmarkCephOverlays | grep -qE "$${RUN:-.}"; then $(bench) -bench CephOverlays; fi

lint: ## run golangci-lint and go vet
	@scripts/setup golangci-lint
	golangci-lint run --allow-serial-runners ./...
	go vet ./...

api-check: ## fail if an exported Go name of the release is lost or changed
	@scripts/setup apidiff
	scripts/api

record-release: ## record a release's Go names, schema and fixtures, which later commits must keep working [COMMIT=tag-or-hash]
	@scripts/setup packages tofu apidiff
	$(machine) scripts/record-release "$$COMMIT"

docs: build ## generate the reference pages in website/docs and the snapshot of the schema
	@scripts/setup terraform tfplugindocs
	scripts/docs
	go test ./libvirt -run '^Test(ChangeClasses|SchemaSnapshot)$$' -update

docs-check: build ## fail if the reference pages are stale
	@scripts/setup terraform tfplugindocs
	scripts/docs --check

setup: ## install what the tests need
	@scripts/setup packages tofu goreleaser

tofu:
	@scripts/setup packages tofu

clean: ## remove bin/ and dist/
	rm -rf bin dist

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile
