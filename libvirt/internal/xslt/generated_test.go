package xslt

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var rounds = flag.Int("rounds", 100, "how many generated stylesheets to compare with xsltproc")

// grammar expands %symbols. The first choice of each ends soonest. It avoids three faults of libxslt 1.1.35:
// .//. leaves out the context node, the pattern *//* matches the root element, and text sorts before a previous sibling's children.
var grammar = map[string][]string{
	"element":   {"disk", "devices", "target", "source", "driver", "os", "cpu", "memory", "vcpu", "interface", "*", "*", "m:*", "m:note"},
	"attribute": {"@type", "@*", "@dev", "@bus", "@device", "@m:by"},
	"test":      {"%element", "%element", "node()", "text()", "comment()", "processing-instruction('note')"},
	"axis": {
		"child", "descendant", "descendant-or-self", "parent", "ancestor", "ancestor-or-self", "self",
		"following-sibling", "preceding-sibling", "following", "preceding",
	},
	"predicate": {"", "", "", "[%boolean]", "[%digit]", "[last()]", "[%nodes]", "[position() %comparison %digit][%boolean]"},
	"step":      {"%element", "%element%predicate", "%axis::%element%predicate", "%axis::*%predicate", "..", "."},
	"nodes": {
		"*", "%step", "%step/%step", "%attribute", "//%element%predicate", "//%attribute", "/domain/devices/%step", ".//%element%predicate", "%step/%attribute",
		"(%nodes | %nodes)", "(//%element)%predicate", "current()", "$disks%predicate", "//%element/%step", "%test%predicate", "(node()|@*)",
	},
	"digit":      {"1", "2", "3", "0"},
	"comparison": {"=", "!=", "&lt;", "&lt;=", ">", ">="},
	"operator":   {"+", "-", "*", "div", "mod"},
	"number": {
		"%digit", "position()", "last()", "count(%nodes)", "count(%axis::%test)", "string-length(%string)", "%number %operator %number", "(%number) %operator 7", "-%number",
		"number(%any)", "sum(//memory|//vcpu)", "round(%number div 2)", "floor(%number)", "ceiling(%number)", "2.5", "//memory * 1048576", "0.00001",
	},
	"string": {
		"'disk'", "''", "' 12 '", "'é b'", "$v", "name()", "name(%nodes)", "local-name(%nodes)", "namespace-uri(%nodes)", "string(%any)", "concat(%any, '-', %any)",
		"substring(%string, %number)", "substring(%string, %number, %number)", "substring-before(%any, 'i')", "substring-after(%any, %string)",
		"normalize-space(%any)", "translate(%any, 'aiéa', 'X')",
	},
	"boolean": {
		"true()", "false()", "not(%any)", "boolean(%any)", "%any %comparison %any", "%nodes = %string", "@type = 'volume'", "%boolean and %boolean",
		"%boolean or %boolean", "contains(%any, %string)", "starts-with(%any, 'v')",
	},
	"any": {"%string", "%number", "%boolean", "%nodes", "%nodes", "$tree"},
	"pattern": {
		"%element", "%test", "%element[%digit]", "%element/%test", "devices/%element[%filter]", "/domain//%test", "//%element[%filter]", "/domain/%element",
		"%pattern | %pattern", "domain//%element", "%element[%filter][1]",
	},
	"filter":   {"@type", "@type = 'volume'", "last()", "not(*)", "position() > 1", "../disk", "target/@bus != 'ide'"},
	"priority": {"", "", "", ` priority="%digit"`, ` priority="-0.5"`, ` priority="0.5"`},
	"value":    {`<xsl:value-of select="%any"/>`, "text", "<xsl:text> </xsl:text>"},
	"instruction": {
		"%value", `<e a="{%any}-{%any}">%body</e>`, `<qemu:arg/>`, `<xsl:if test="%any">%body</xsl:if>`,
		`<xsl:element name="n{count(%nodes)}"><xsl:attribute name="a">%value%value</xsl:attribute>%body</xsl:element>`,
		`<xsl:choose><xsl:when test="%boolean">%body</xsl:when><xsl:when test="%any">2</xsl:when><xsl:otherwise>%body</xsl:otherwise></xsl:choose>`,
		`<xsl:for-each select="(%nodes)[position() &lt; 4]"><i>%value</i></xsl:for-each>`, `<c><xsl:copy-of select="%any"/></c>`,
		`<xsl:copy><xsl:apply-templates select="node()|@*"/>%body</xsl:copy>`, `<xsl:apply-templates/>`,
		`<xsl:apply-templates select="%nodes" mode="m"><xsl:with-param name="v" select="%any"/></xsl:apply-templates>`,
		`<xsl:call-template name="n"><xsl:with-param name="v">%value</xsl:with-param></xsl:call-template>`, `<xsl:call-template name="n"/>`,
	},
	"body": {"%instruction", "%instruction\n%instruction"},
	"template": {
		`<xsl:template match="%pattern"%priority>%body</xsl:template>`,
		`<xsl:template match="%pattern"%priority><xsl:variable name="v" select="%any"/>%body</xsl:template>`,
		`<xsl:template match="%element/%attribute"%priority><xsl:attribute name="{local-name()}">%value</xsl:attribute></xsl:template>`,
		`<xsl:template match="%pattern" mode="m"%priority><xsl:param name="v"/>[<xsl:value-of select="$v"/>]</xsl:template>`,
	},
	"space": {"", `<xsl:strip-space elements="*"/>`, `<xsl:strip-space elements="disk devices"/>`},
	"sheet": {`%space<xsl:variable name="v" select="name(/*)"/><xsl:variable name="disks" select="//disk"/>
		<xsl:variable name="tree"><t>1</t>2</xsl:variable>` + identity + `
		<xsl:template match="/"><out><xsl:apply-templates/><xsl:for-each select="//disk[2]">%body</xsl:for-each></out></xsl:template>
		<xsl:template name="n"><xsl:param name="v" select="position()"/>(<xsl:value-of select="$v"/>%value)</xsl:template>
		%template
		%template
		%template
		%template`},
}

var symbol = regexp.MustCompile(`%[a-z]+`)

func generate(random *rand.Rand, text string, depth int) string {
	return symbol.ReplaceAllStringFunc(text, func(found string) string {
		choices := grammar[found[1:]]
		if depth <= 0 {
			choices = choices[:1]
		}
		return generate(random, choices[random.IntN(len(choices))], depth-1)
	})
}

func TestGeneratedStylesheets(t *testing.T) {
	t.Parallel()
	requireXsltproc(t)
	document, succeeded := sample(t, "domain"), 0
	for seed := range uint64(*rounds) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			if requireSame(t, sheetOf(generate(rand.New(rand.NewPCG(seed, 1)), "%sheet", 8)), document) != "" {
				succeeded++
			}
		})
	}
	if succeeded < *rounds/2 {
		t.Errorf("only %d of %d stylesheets ran to their end", succeeded, *rounds)
	}
}

func TestGeneratedExpressions(t *testing.T) {
	t.Parallel()
	document := sample(t, "domain")
	for seed := range uint64(*rounds / 10) {
		random := rand.New(rand.NewPCG(seed, 2))
		var body strings.Builder
		for range 100 {
			fmt.Fprintf(&body, `<e value="{%[1]s}">%[1]s</e>`, generate(random, "%any", 5))
			fmt.Fprintf(&body, `<e><xsl:for-each select="%[1]s"><xsl:value-of select="name()"/>,</xsl:for-each>%[1]s</e>`, generate(random, "%nodes", 5))
		}
		stylesheet := fromRoot(`<xsl:variable name="v" select="'a'"/><xsl:variable name="disks" select="//disk"/>` +
			`<xsl:variable name="tree"><t>1</t>2</xsl:variable><xsl:for-each select="//disk[2]">` + body.String() + `</xsl:for-each>`)
		if requireSame(t, stylesheet, document) == "" {
			t.Fatal("both processors refused the expressions")
		}
	}
}
