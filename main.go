// Command terraform-provider-libvirt serves the provider to Terraform and OpenTofu.
package main

import (
	"flag"
	"fmt"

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
	plugin.Serve(&plugin.ServeOpts{GRPCProviderFunc: libvirt.Server, ProviderAddr: address, Debug: *debug})
}
