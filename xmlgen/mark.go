package xmlgen

import (
	"encoding/xml"
	"strings"
)

// MarkNamespace is the XML namespace of what the provider keeps in objects' metadata.
// Stored marks must open in every later release: add to their format, never change it.
const MarkNamespace = "urn:terraform-provider-libvirt:1"

// MarkPrefix is the prefix that libvirt writes for MarkNamespace.
const MarkPrefix = "tf"

// metadataElement writes a struct as an element without a namespace.
func metadataElement(tag string, fields any) *node {
	// Structs of strings and numbers always marshal, and parse again.
	var text strings.Builder
	_ = xml.NewEncoder(&text).EncodeElement(fields, xml.StartElement{Name: xml.Name{Local: tag}})
	element, _ := parseTree(text.String())
	return element
}

// replaceMark puts a mark, given without its namespace, in an object's metadata. A nil one only removes the old.
func replaceMark(object, mark *node) {
	metadata := object.Make("metadata")
	for _, old := range metadata.ChildrenOfKind(MarkNamespace + " managed") {
		old.Detach()
	}
	if mark != nil {
		for _, element := range append(mark.FindAll(".//*"), mark) {
			element.Space = MarkPrefix
		}
		mark.Set("@xmlns:"+MarkPrefix, MarkNamespace)
		metadata.Add(mark)
	}
	metadata.DetachIfEmpty()
}
