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

// spareSchemaCopies saves a third of a plan's CPU time. The SDK copies a resource's whole schema for each plan, by reflection.
// This has it copy each attribute at once, and not walk into blocks again.
func spareSchemaCopies() {
	copystructure.Copiers[reflect.TypeFor[schema.Schema]()] = func(attribute any) (any, error) { return copyOf(attribute.(schema.Schema)), nil }
	copystructure.ShallowCopiers[reflect.TypeFor[*schema.Resource]()] = struct{}{}
}

// copyOf copies what a plan may change, which is ForceNew of any attribute.
func copyOf(attribute schema.Schema) schema.Schema {
	if block, isBlock := attribute.Elem.(*schema.Resource); isBlock {
		nested := make(map[string]*schema.Schema, len(block.Schema))
		for name, inner := range block.Schema {
			nested[name] = new(copyOf(*inner))
		}
		attribute.Elem = &schema.Resource{Schema: nested}
	} else if item, isItem := attribute.Elem.(*schema.Schema); isItem {
		attribute.Elem = new(copyOf(*item))
	}
	return attribute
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
