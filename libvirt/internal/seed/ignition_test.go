package seed

import (
	"strings"
	"testing"

	"terraform-provider-libvirt/transport/bom"
)

func TestIgnitionAsEditorsSaveIt(t *testing.T) {
	for saved, want := range map[string]string{
		"{}":                 "{}",
		"\ufeff{}":           "{}",
		"\r\n\r\n{\r\n}\r\n": "\r\n\r\n{\r\n}\r\n",
		"\xff\xfe{\x00}\x00": "{}",
		"\xfe\xff\x00{\x00}": "{}",
	} {
		for _, content := range []Content{Content(saved), Content(writeFile(t, t.TempDir(), "a.ign", []byte(saved)))} {
			data, err := content.Bytes()
			if data = bom.Strip(data); err != nil || string(data) != want || CheckIgnition(data) != nil {
				t.Errorf("%q: got %q, %v, %v", saved, data, err, CheckIgnition(data))
			}
		}
	}
}

func TestCheckIgnitionNamesTheLineOnly(t *testing.T) {
	for text, want := range map[string]string{
		"": "line 1", "variant: secret": "line 1", "{\n\"a\": secret\n}": "line 2", `["secret"]`: "not an object", "null": "not an object",
	} {
		if err := CheckIgnition([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestIsMissingFile(t *testing.T) {
	for content, want := range map[Content]bool{
		"./out/node 1.ign": true, "node.ign": true, `C:\ign\node`: true,
		"": false, "not json": false, `{"a": "/b"`: false, "#!/bin/sh": false, "version: 1.5.0": false, "cat /etc/hosts": false,
	} {
		if content.IsMissingFile() != want {
			t.Errorf("%q: want %t", content, want)
		}
	}
}
