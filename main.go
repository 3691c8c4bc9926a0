// Command terraform-provider-libvirt serves the provider to Terraform and OpenTofu.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"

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
	plugin.Serve(&plugin.ServeOpts{GRPCProviderFunc: libvirt.Server, ProviderAddr: address, Debug: *debug})
	libvirt.EndStreams()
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
