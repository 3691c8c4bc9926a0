package main

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/mitchellh/copystructure"

	"terraform-provider-libvirt/libvirt"
)

func TestCopiesOfASchemaShareNoAttribute(t *testing.T) {
	spareSchemaCopies()
	original := libvirt.Provider().ResourcesMap["libvirt_domain"].Schema
	copied, err := copystructure.Copy(original)
	if err != nil {
		t.Fatal(err)
	}
	var compare func(a, b map[string]*schema.Schema)
	compare = func(a, b map[string]*schema.Schema) {
		for name, attribute := range a {
			if b[name] == nil || b[name] == attribute || b[name].Description != attribute.Description {
				t.Fatalf("the copy of %s is %+v", name, b[name])
			}
			if block, isBlock := attribute.Elem.(*schema.Resource); isBlock {
				compare(block.Schema, b[name].Elem.(*schema.Resource).Schema)
			}
		}
	}
	compare(original, copied.(map[string]*schema.Schema))
}
