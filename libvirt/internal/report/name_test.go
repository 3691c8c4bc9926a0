package report

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

func onB(id string) string { return "b:" + id }

func TestImportBlockIsHCLWhateverTheName(t *testing.T) {
	pieces := []string{"a", "7", "-", ".", " ", `"`, "'", `\`, "$", "%", "{", "}", "${", "$${", "%{", "~", "\n", "\t", "\x01", "é", "\u00a0", "😀", "#"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var name string
		for range 1 + random.IntN(6) {
			name += pieces[random.IntN(len(pieces))]
		}
		_, block, _ := strings.Cut(WithImportAdvice(NameInUse("volume", name, "pool/"+name), "libvirt_volume", onB).Error(), "\n\n")
		file, problems := hclsyntax.ParseConfig([]byte(block), "import.tf", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatalf("%q: %v in\n%s", name, problems, block)
		}
		attributes := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes
		if id, problems := attributes["id"].Expr.Value(nil); problems.HasErrors() || id.AsString() != "b:pool/"+name {
			t.Fatalf("%q became %#v (%v) in\n%s", name, id, problems, block)
		}
		if to, _ := hcl.AbsTraversalForExpr(attributes["to"].Expr); len(to) != 2 || to.RootName() != "libvirt_volume" {
			t.Fatalf("%q has no resource's address in\n%s", name, block)
		}
	}
}

func TestOnlyANameInUseGetsImportAdvice(t *testing.T) {
	owned := NameOwned("domain", "web", "blue")
	if strings.Contains(WithImportAdvice(owned, "libvirt_domain", onB).Error(), "import") || WithImportAdvice(nil, "libvirt_domain", onB) != nil {
		t.Error("advice was given unasked")
	}
}
