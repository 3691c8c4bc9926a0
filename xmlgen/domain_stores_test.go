package xmlgen

import (
	"strings"
	"testing"
)

func definitionWith(t *testing.T, name, body string) *Definition {
	t.Helper()
	d, err := ParseDefinition("<domain><name>" + name + "</name>" + body + "</domain>")
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestLostStores(t *testing.T) {
	tpm := func(arch, model, backend string) string {
		return `<os><type arch="` + arch + `"/></os><devices><tpm model="` + model + `"><backend type="emulator" ` + backend + `</backend></tpm></devices>`
	}
	efi := func(inside string) string { return `<os firmware="efi">` + inside + `</os>` }
	const own, encrypted = `<nvram>/x/nvram/a_VARS.fd</nvram>`, `><encryption secret="s"/>`
	for _, c := range []struct {
		before, name, after string
		want                Stores
	}{
		{tpm("x86_64", "tpm-tis", `version="2.0">`), "a", tpm("x86_64", "tpm-tis", ">"), Stores{TPM: true}},
		{tpm("x86_64", "tpm-crb", `version="2.0">`), "a", tpm("x86_64", "tpm-crb", ">"), Stores{}},
		{tpm("aarch64", "tpm-tis", `version="2.0">`), "b", tpm("aarch64", "tpm-tis", ">"), Stores{}},
		{tpm("x86_64", "tpm-tis", ">"), "a", tpm("x86_64", "tpm-tis", encrypted), Stores{}},
		{tpm("x86_64", "tpm-tis", encrypted), "a", tpm("x86_64", "tpm-tis", ">"), Stores{TPM: true}},
		{efi(""), "b", efi(""), Stores{}},
		{efi(""), "a", efi(own), Stores{}},
		{efi(own), "a", efi(""), Stores{}},
		{efi(own), "b", efi(""), Stores{NVRAM: true}},
		{efi(own), "a", efi(`<loader stateless="yes"/>`), Stores{NVRAM: true}},
		{efi(`<loader stateless="yes"/>`), "a", "", Stores{}},
	} {
		if got := definitionWith(t, "a", c.before).LostIn(definitionWith(t, c.name, c.after)); got != c.want {
			t.Errorf("from %s to %s in %q loses %+v, not %+v", c.before, c.after, c.name, got, c.want)
		}
	}
}

func TestProbedNVRAM(t *testing.T) {
	for commandLine, want := range map[string]string{
		`-blockdev '{"filename":"/f/CODE.fd"}' -blockdev '{"filename":"/home/a b/nvram/probe_VARS.fd","x":1}'`: "/home/a b/nvram/probe_VARS.fd",
		`-drive file=/f/CODE.fd,if=pflash -drive file=/var/nvram/probe_VARS.fd,if=pflash`:                      "/var/nvram/probe_VARS.fd",
		`-name guest=probe -bios /f/bios.bin`:                                                                  "",
	} {
		if got := ProbedNVRAM(commandLine); got != want {
			t.Errorf("%s gives %q, not %q", commandLine, got, want)
		}
	}
}

func TestFormerPoolsNameDisksByPath(t *testing.T) {
	pool := Pool{Name: `a <'&"]>`, Path: "/srv/a & b"}
	note := strings.Replace(FormerPoolsXML([]Pool{pool}), "<pools", `<pools xmlns="`+FormerPoolsNamespace+`"`, 1)
	d := definitionWith(t, "a", `<metadata>`+note+`</metadata><devices>
<disk type="volume"><source pool="other" volume="top"/><backingStore type="volume"><source pool="a &lt;'&amp;&quot;]>" volume="base"/></backingStore></disk></devices>`)
	if !d.NamesPool(pool.Name) || !d.NameByPath(d.FormerPools()...) || d.NamesPool(pool.Name) || !d.NamesPool("other") ||
		!d.IsBackedBy(&VolumeRef{Path: "/srv/a & b/base"}) {
		t.Error(d.root.XML())
	}
}
