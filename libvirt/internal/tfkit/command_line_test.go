package tfkit

import (
	"strings"
	"testing"
)

func TestCommandLine(t *testing.T) {
	for text, want := range map[string][2]bool{
		"":                           {false, true},
		"tofu":                       {false, true},
		"tofu -help":                 {false, true},
		"tofu apply destroy":         {false, true},
		"tofu destroy -auto-approve": {true, true},
		"terraform -chdir=x destroy": {true, true},
		"terraform plan --destroy -refresh=false": {true, false},
		"terraform apply -destroy=false":          {false, true},
		"terraform plan -refresh=0 -refresh":      {false, true},
		"terraform plan -refresh-only":            {false, true},
	} {
		line := commandLine(strings.Fields(text))
		if got := [2]bool{line.destroys(), line.refreshes()}; got != want {
			t.Errorf("%q destroys and refreshes: %v, want %v", text, got, want)
		}
	}
}
