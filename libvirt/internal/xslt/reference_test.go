package xslt

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/beevik/etree"
	"github.com/google/go-cmp/cmp"
)

const (
	qemuSpace = "http://libvirt.org/schemas/domain/qemu/1.0"
	identity  = `<xsl:template match="node()|@*"><xsl:copy><xsl:apply-templates select="node()|@*"/></xsl:copy></xsl:template>`
)

func sheetOf(body string) string {
	return `<xsl:stylesheet version="1.0" xmlns:xsl="` + xslSpace + `" xmlns:m="urn:example:mark" xmlns:qemu="` + qemuSpace +
		`" exclude-result-prefixes="m">` + "\n" + body + "\n</xsl:stylesheet>"
}

func fromRoot(body string) string {
	return sheetOf(`<xsl:template match="/"><out>` + body + `</out></xsl:template>`)
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".xml"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func requireXsltproc(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("xsltproc"); err != nil {
		t.Skip("needs xsltproc")
	}
}

func reference(t *testing.T, stylesheet, document string) (string, error) {
	t.Helper()
	requireXsltproc(t)
	path := filepath.Join(t.TempDir(), "sheet.xsl")
	if err := os.WriteFile(path, []byte(stylesheet), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	command := exec.Command("xsltproc", "--nonet", path, "-")
	command.Stdin, command.Stderr = strings.NewReader(document), &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(output), nil
}

// inProcess is Transform without its cache and without xsltproc.
func inProcess(t testing.TB, stylesheet, document string) (string, error) {
	t.Helper()
	root, err := parseXML(stylesheet)
	if err != nil {
		return "", err
	}
	compiled, err := compile(root)
	if err != nil {
		return "", err
	}
	source, err := parseXML(document)
	if err != nil {
		t.Fatal(err)
	}
	result, err := compiled.transform(t.Context(), source)
	if err != nil {
		return "", err
	}
	return serializeResult(result)
}

// outline lists a document's content, read by a parser other than ours. It leaves out where namespaces are declared.
func outline(t testing.TB, text string) (lines []string) {
	t.Helper()
	document := etree.NewDocument()
	if err := document.ReadFromString(text); err != nil || document.Root() == nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var visit func(etree.Token)
	visit = func(token etree.Token) {
		switch token := token.(type) {
		case *etree.Element:
			lines = append(lines, "<"+token.FullTag()+" in "+token.NamespaceURI())
			for _, attribute := range token.Attr {
				if attribute.Space != "xmlns" && attribute.Key != "xmlns" {
					lines = append(lines, "@"+attribute.Key+" in "+attribute.NamespaceURI()+" = "+attribute.Value)
				}
			}
			for _, child := range token.Child {
				visit(child)
			}
			lines = append(lines, ">")
		case *etree.CharData:
			lines = append(lines, "text "+token.Data)
		case *etree.Comment:
			lines = append(lines, "comment "+token.Data)
		case *etree.ProcInst:
			lines = append(lines, "instruction "+token.Target+" "+token.Inst)
		}
	}
	visit(document.Root())
	return lines
}

// requireSame runs both processors, and returns our result, or "" if both failed.
func requireSame(t *testing.T, stylesheet, document string) string {
	t.Helper()
	want, theirs := reference(t, stylesheet, document)
	got, ours := inProcess(t, stylesheet, document)
	if (theirs == nil) != (ours == nil) {
		t.Fatalf("xsltproc: %v\nours: %v\n%s", theirs, ours, stylesheet)
	}
	if ours != nil {
		return ""
	}
	if diff := cmp.Diff(outline(t, want), outline(t, got)); diff != "" {
		t.Fatalf("-xsltproc +ours\n%s\n%s", diff, stylesheet)
	}
	return got
}
