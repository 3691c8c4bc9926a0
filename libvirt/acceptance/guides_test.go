package acceptance

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

var (
	configurationBlock = regexp.MustCompile("(?ms)^ *```(?:terraform|hcl)\n(.*?)^ *```")
	comment            = regexp.MustCompile(`(?m)(^|\s)# .*$`)
)

// linesOf leaves out comments, blank lines and alignment.
func linesOf(configuration string) (lines []string) {
	for line := range strings.Lines(comment.ReplaceAllString(configuration, "")) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

// quotes reports whether the excerpt is the whole with some of its lines left out.
func quotes(excerpt, whole []string) bool {
	for _, line := range excerpt {
		at := slices.Index(whole, line)
		if at < 0 {
			return false
		}
		whole = whole[at+1:]
	}
	return true
}

// Tests apply the examples, so a guide that quotes only those shows nothing that does not work.
func TestGuidesQuoteTheExamples(t *testing.T) {
	repository := os.DirFS(labtest.Root(t))
	read := func(file string) string { return contentOf(t, filepath.Join(labtest.Root(t), file)) }
	var examples [][]string
	for _, pattern := range []string{"examples/*/*.tf", "examples/module/*/*.tf", "examples/guides/*/*.tf", "examples/guides/*/*.hcl"} {
		files, _ := fs.Glob(repository, pattern)
		for _, file := range files {
			// The reference's fragments are not applied.
			if path.Dir(file) != "examples/provider" {
				examples = append(examples, linesOf(read(file)))
			}
		}
	}
	guides, _ := fs.Glob(repository, "website/docs/guides/*.md")
	blocks := 0
	for _, guide := range append(guides, "README.md") {
		for _, block := range configurationBlock.FindAllStringSubmatch(read(guide), -1) {
			blocks++
			if !slices.ContainsFunc(examples, func(example []string) bool { return quotes(linesOf(block[1]), example) }) {
				t.Errorf("%s shows what no example has:\n%s", guide, block[1])
			}
		}
	}
	if blocks == 0 {
		t.Fatal("no guide has a configuration")
	}
}

// appliedElsewhere names the test that applies a guide's configuration, where that needs more than applying it once.
var appliedElsewhere = map[string]func(*testing.T){
	"adopting":       TestAdoptingGuideImportsAndQueries,
	"from-0-9":       TestFrom09GuideImports,
	"backup":         TestGuideBackup,
	"connecting":     TestGuideConnecting,
	"many-hosts":     TestGuideManyHosts,
	"secrets":        TestGuideSecrets,
	"shared-storage": TestWholeHostGuideNFS,
}

func TestGuideConfigurations(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(examplesDir(t), "guides", "*", "main.tf"))
	for _, file := range files {
		name := filepath.Base(filepath.Dir(file))
		if appliedElsewhere[name] != nil {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			applyExample(t, "guides/"+name, map[string]any{"subnet": labtest.Subnet(t) + ".0/24"}).Destroy()
		})
	}
}
