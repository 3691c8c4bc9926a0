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

func TestTypedArgumentsOverrideTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		variable, value, typed string
		refreshes              bool
	}{
		{"TF_CLI_ARGS", "-refresh=true", "tofu apply -refresh=false", false},
		{"TF_CLI_ARGS_apply", "-refresh=false", "tofu apply -refresh=true", true},
		{"TF_CLI_ARGS_apply", `'-refresh=false' "-lock=false"`, "tofu -chdir=x apply", false},
		{"TF_CLI_ARGS_plan", "-refresh=false", "tofu apply", true},
		{"TF_CLI_ARGS_plan", "-refresh=false", "", false},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			if line := commandLine(strings.Fields(c.typed)).withEnvironment(); line.refreshes() != c.refreshes {
				t.Errorf("%+v gives %q", c, line)
			}
		})
	}
}

func TestTargets(t *testing.T) {
	for text, want := range map[string]bool{
		"tofu apply target": false, "tofu apply -target a.b": true, "terraform destroy --target=a.b": true, "tofu plan -exclude-file=f": true,
	} {
		if got := commandLine(strings.Fields(text)).targets(); got != want {
			t.Errorf("%q targets: %t", text, got)
		}
	}
}
