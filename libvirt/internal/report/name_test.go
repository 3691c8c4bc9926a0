package report

import (
	"strings"
	"testing"
)

func TestImportAdviceIsQuotedAndNamesTheHost(t *testing.T) {
	taken := NameInUse("volume", "it's", "pool/it's")
	if got := WithImportAdvice(taken, "b").Error(); !strings.HasSuffix(got, `terraform import <resource address> 'b:pool/it'\''s'`) {
		t.Error(got)
	}
	if strings.Contains(taken.Error(), "import") || WithImportAdvice(nil, "") != nil {
		t.Error("advice was given unasked")
	}
}
