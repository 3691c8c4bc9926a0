// Command terraform-provider-libvirt serves the provider to Terraform and OpenTofu.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
	"github.com/mitchellh/copystructure"

	"terraform-provider-libvirt/libvirt"
)

const address = "terraform.local/local/libvirt"

// version is stamped in at link time.
var version = "dev"

func main() {
	debug := flag.Bool("debug", false, "serve for a debugger, and print how to attach Terraform")
	printVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()

	if *printVersion {
		fmt.Println("terraform-provider-libvirt", version)
		return
	}
	go exitOnSignal()
	spareSchemaCopies()
	spareLogs()
	plugin.Serve(&plugin.ServeOpts{GRPCProviderFunc: libvirt.Server, ProviderAddr: address, Debug: *debug})
	libvirt.EndStreams()
}

// spareSchemaCopies saves a third of a plan's CPU time. The SDK copies a resource's whole schema, by reflection,
// for each plan, although all that a plan changes is a flag of an attribute at the top.
func spareSchemaCopies() {
	copystructure.ShallowCopiers[reflect.TypeFor[*schema.Resource]()] = struct{}{}
	copystructure.Copiers[reflect.TypeFor[schema.Schema]()] = func(attribute any) (any, error) { return attribute, nil }
}

// spareLogs keeps the SDK from tracing each call, which Terraform would parse only to drop it, unless any log is asked for.
func spareLogs() {
	if !slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TF_LOG") }) {
		_ = os.Setenv("TF_LOG_SDK", "OFF") // the name and the value are valid
	}
}

// exitOnSignal ends streams before a cancelled CI job or a closed terminal ends the process. Ctrl-C comes through Terraform.
func exitOnSignal() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	// Asking for it would undo nohup.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	<-signals
	libvirt.EndStreams()
	os.Exit(1)
}
