package xslt

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func requireError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("want an error with %q, got: %v", text, err)
		}
	}
}

func TestStylesheetsAsEditorsSaveThem(t *testing.T) {
	t.Setenv("PATH", "")
	body := sheetOf(identity + "<xsl:template match='b'\n><xsl:text>é\n</xsl:text></xsl:template>")
	for _, stylesheet := range []string{
		body,
		"\ufeff<?xml version=\"1.0\"?>\n" + body,
		"\ufeff\r\n\r\n  <?xml version='1.0' encoding='ISO-8859-1'?>\r\n" + strings.ReplaceAll(body, "\n", "\r\n") + "\r\n",
		`<!DOCTYPE x [ <!ENTITY e "&#233;"> ]><!-- note -->` + strings.ReplaceAll(body, "é", "&e;"),
	} {
		if got, err := Transform(t.Context(), stylesheet, "<a><b/></a>"); got != "<a>é\n</a>" || err != nil || Check(stylesheet) != nil {
			t.Errorf("%q: got %q, %v", stylesheet, got, err)
		}
	}
	for _, blank := range []string{"", "\ufeff \r\n"} {
		if got, err := Transform(t.Context(), blank, "<a></a>"); got != "<a></a>" || err != nil || Check(blank) != nil {
			t.Errorf("%q: got %q, %v", blank, got, err)
		}
	}
}

func TestCheckRefusesMalformedStylesheets(t *testing.T) {
	for stylesheet, want := range map[string]string{
		"./sheet.xsl":                                                `write file("its path")`,
		"<domain/>":                                                  "must be xsl:stylesheet",
		sheetOf("<a>"):                                               "line 3: </xsl:stylesheet> does not close",
		sheetOf("") + "<a/>":                                         "second root element",
		sheetOf("text"):                                              "cannot hold text",
		sheetOf("<xsl:template/>"):                                   "line 2 of the stylesheet: xsl:template needs a match or a name",
		sheetOf(`<xsl:template match="a/.."/>`):                      "parent axis",
		sheetOf(`<xsl:template match="a["/>`):                        `"a[" ends too early`,
		sheetOf(`<xsl:if test="1"/>`):                                "does not allow xsl:if",
		fromRoot("<x:a/>"):                                           `prefix "x" is not declared`,
		fromRoot(`<a b="1" b="2"/>`):                                 "given twice",
		fromRoot(`<a b="{"/>`):                                       "unmatched brace",
		fromRoot(`<a b="{$c}"/>`):                                    "$c is not declared",
		fromRoot(`<a b="{1 2}"/>`):                                   `malformed at "2"`,
		fromRoot(`<a b="{matches(1)}"/>`):                            "no function matches()",
		fromRoot(`<a b="{not()}"/>`):                                 "cannot take 0 arguments",
		fromRoot(`<xsl:valueof/>`):                                   "does not allow xsl:valueof",
		fromRoot(`<xsl:value-of/>`):                                  "needs a select",
		fromRoot(`<xsl:element name="a b"/>`):                        "not a valid XML name",
		fromRoot(`<xsl:call-template name="a"/>`):                    `no template is named "a"`,
		fromRoot(`<xsl:attribute name="xmlns:a"/>`):                  "cannot make a namespace declaration",
		fromRoot(strings.Repeat("<a>", 300)):                         "nest more than 256",
		fromRoot(`<a b="{` + strings.Repeat("(", 300) + `}"/>`):      "nests more than 256",
		fromRoot(`<xsl:variable name="a"/><xsl:variable name="a"/>`): "declared twice",
	} {
		requireError(t, Check(stylesheet), want)
	}
}

func recursion(body string) string {
	return sheetOf(`<xsl:template match="/" name="r"><xsl:param name="p" select="'x'"/>` + body + `</xsl:template>`)
}

func TestFailuresWhileRunning(t *testing.T) {
	t.Parallel()
	const (
		again = `<xsl:call-template name="r"><xsl:with-param name="p" select="concat($p, 'x')"/></xsl:call-template>`
		tree  = `<xsl:if test="string-length($p) &lt; 60">` + again + again + `</xsl:if>`
	)
	for stylesheet, want := range map[string]string{
		recursion(again):                                  "limit of 3000 nested levels",
		recursion(tree):                                   "limit of 10 million steps",
		recursion(`<a b="{$p}"/>` + tree):                 "limit of 16 MiB",
		recursion(strings.ReplaceAll(again, "'x'", "$p")): "limit of 10 million steps",
		sheetOf(`<xsl:variable name="a" select="$a"/><xsl:template match="/"><a b="{$a}"/></xsl:template>`): "defined by itself",
		fromRoot(`<a/><xsl:attribute name="b"/>`):                                                           "line 2 of the stylesheet: the attribute b comes after the content of <out>",
		fromRoot(`<xsl:for-each select="1"/>`):                                                              "nodes are needed",
		sheetOf(""):                                                                                         "text outside the root element",
		sheetOf(`<xsl:template match="/"/>`):                                                                "0 root elements",
	} {
		_, err := Transform(t.Context(), stylesheet, "<a>text</a>")
		requireError(t, err, want)
	}
}

// beyondTheSubset maps each construct's name to a stylesheet that uses it to give <out>1</out>.
var beyondTheSubset = map[string]string{
	"xsl:sort":                fromRoot(`<xsl:for-each select="*"><xsl:sort/>1</xsl:for-each>`),
	"xsl:number":              fromRoot(`<xsl:number value="1"/>`),
	"format-number()":         fromRoot(`<xsl:value-of select="format-number(1.2, '0')"/>`),
	"disable-output-escaping": fromRoot(`<xsl:text disable-output-escaping="yes">1</xsl:text>`),
	"e:node-set()":            fromRoot(`<xsl:value-of xmlns:e="http://exslt.org/common" select="count(e:node-set(*))"/>`),
	"xsl:key":                 sheetOf(`<xsl:key name="k" match="a" use="1"/><xsl:template match="key('k', '1')"><out>1</out></xsl:template>`),
}

func TestOtherConstructsAreNamedWithoutXsltproc(t *testing.T) {
	t.Setenv("PATH", "")
	for construct, stylesheet := range beyondTheSubset {
		_, err := Transform(t.Context(), stylesheet, "<a/>")
		requireError(t, err, "line 2", construct, "install xsltproc")
		requireError(t, Check(stylesheet), construct)
	}
}

func TestOtherConstructsGoToXsltproc(t *testing.T) {
	requireXsltproc(t)
	for construct, stylesheet := range beyondTheSubset {
		got, err := Transform(t.Context(), stylesheet, "<a/>")
		if got = strings.Replace(got, ` xmlns:qemu="`+qemuSpace+`"`, "", 1); got != "<out>1</out>" || err != nil || Check(stylesheet) != nil {
			t.Errorf("%s: got %q, %v", construct, got, err)
		}
	}
	requireError(t, Check(fromRoot(`<xsl:number/><xsl:value-of select="("/>`)), "xsltproc rejected")
	for body, want := range map[string]string{
		`<xsl:call-template name="r"/>`:                                       "recursion",
		`<xsl:message terminate="yes">stop it</xsl:message>`:                  "stop it",
		`<xsl:for-each select="//b"><xsl:copy-of select="/"/></xsl:for-each>`: "limit of 16 MiB",
	} {
		_, err := Transform(t.Context(), recursion(`<xsl:number value="1"/>`+body), "<a>"+strings.Repeat("<b/>", 200)+strings.Repeat("x", 100_000)+"</a>")
		requireError(t, err, want)
	}
}

func TestStylesheetsTouchNoFile(t *testing.T) {
	dir := t.TempDir()
	other, written := filepath.Join(dir, "other.xsl"), filepath.Join(dir, "written")
	if err := os.WriteFile(other, []byte(fromRoot("other")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, stylesheet := range []string{
		sheetOf(`<xsl:include href="FILE"/>`),
		sheetOf(`<xsl:import href="FILE"/>`),
		fromRoot(`<xsl:copy-of select="document('FILE')"/>`),
		fromRoot(`<xsl:number/><a b="{document('')}{&#100;ocument&#10;('FILE')}"/>`),
		fromRoot(`<xsl:number/><xsl:copy-of xml:base="FILE" select="document('')"/>`),
		fromRoot(`<xsl:copy-of xmlns:d="http://exslt.org/dynamic" select="d:evaluate(concat('docu', 'ment(&quot;FILE&quot;)'))"/>`),
		`<!DOCTYPE a [<!ENTITY e SYSTEM "FILE">]>` + fromRoot("&e;"),
		`<!DOCTYPE a SYSTEM "FILE">` + fromRoot(""),
	} {
		stylesheet = strings.ReplaceAll(stylesheet, "FILE", other)
		_, err := Transform(t.Context(), stylesheet, "<a/>")
		requireError(t, err, readsNothing)
		requireError(t, Check(stylesheet), readsNothing)
	}

	requireXsltproc(t)
	got, err := Transform(t.Context(), `<?xml-stylesheet type="text/xsl" href="`+other+`"?>`+fromRoot(`<xsl:number value="7"/>`), "<a/>")
	if err != nil || !strings.HasSuffix(got, ">7</out>") {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = Transform(t.Context(), fromRoot(`<xsl:number/><xsl:document href="`+written+`">a</xsl:document>`), "<a/>")
	if _, missing := os.Stat(written); err == nil || missing == nil {
		t.Errorf("the stylesheet wrote a file: %v", err)
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Transform(ctx, sheetOf(identity), "<a/>"); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestOneCompilationServesConcurrentRuns(t *testing.T) {
	stylesheet := sheetOf(`<xsl:variable name="v" select="name(*)"/><xsl:template match="/"><xsl:element name="{$v}{$v}"/></xsl:template>`)
	first, _ := cached(stylesheet)
	var group sync.WaitGroup
	for _, name := range strings.Split("abcdefgh", "") {
		group.Go(func() {
			got, err := Transform(t.Context(), stylesheet, "<"+name+"/>")
			if again, _ := cached(stylesheet); got != "<"+name+name+"/>" || err != nil || again != first {
				t.Errorf("got %q, %v; cached: %t", got, err, again == first)
			}
		})
	}
	group.Wait()
}

func FuzzStylesheet(f *testing.F) {
	for _, test := range purposes {
		f.Add(sheetOf(identity + test.overrides))
	}
	document := sample(f, "domain")
	f.Fuzz(func(t *testing.T, stylesheet string) {
		result, err := inProcess(t, stylesheet, document)
		if err != nil {
			return
		}
		if _, err := parseXML(result); err != nil && !strings.Contains(err.Error(), "nest more than") {
			t.Fatalf("%v in:\n%s", err, result)
		}
	})
}

func FuzzExpression(f *testing.F) {
	f.Add(`//disk[@type = 'file'][last()]/preceding::*[1] | ../@*`)
	f.Add(`substring(translate(name(*), "a", ''), -1 div 0, 2 mod count(namespace::*))`)
	document := sample(f, "domain")
	f.Fuzz(func(t *testing.T, source string) {
		source = escapeAttribute.Replace(source)
		for _, stylesheet := range []string{fromRoot(`<xsl:copy-of select="` + source + `"/>`), sheetOf(identity + `<xsl:template match="` + source + `"/>`)} {
			if result, err := inProcess(t, stylesheet, document); err == nil {
				outline(t, result)
			}
		}
	})
}
