package labtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Workspace is a Terraform working directory that uses this checkout's provider.
type Workspace struct {
	t testing.TB
	// host is where Destroy looks for leftovers.
	host Host
	// Dir holds the configuration and state.
	Dir string
	// Name is unique to the workspace, and replaces NAME in configurations.
	// Whatever has it in its name is swept from host A when the test ends.
	Name string
	// CLI is the path of tofu or terraform.
	CLI string
	// Env adds to the environment of the CLI and the provider.
	Env []string
}

const requirements = `terraform {
  required_providers {
    libvirt = { source = "dmacvicar/libvirt" }
  }
}
`

// NewWorkspace returns an empty workspace.
func NewWorkspace(t testing.TB) *Workspace {
	t.Helper()
	Require(t)
	w := &Workspace{t: t, host: A, Dir: TempDir(t), Name: Name(t), CLI: CLI(t)}
	w.UseProvider(Provider(t))
	t.Cleanup(func() { A.Sweep(t, w.Name) })
	return w
}

// UseProvider makes the workspace run another binary, which must be alone in its directory.
func (w *Workspace) UseProvider(binary string) {
	w.t.Helper()
	w.WriteFile("cli.tfrc", fmt.Sprintf(`provider_installation {
  dev_overrides {
    "dmacvicar/libvirt"             = %[1]q
    "terraform.local/local/libvirt" = %[1]q
  }
}
`, filepath.Dir(binary)))
}

// WriteFile writes a file in the workspace, and returns its path.
func (w *Workspace) WriteFile(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// Config replaces the configuration. It is formatted if there are arguments.
func (w *Workspace) Config(hcl string, args ...any) *Workspace {
	w.t.Helper()
	if len(args) > 0 {
		hcl = fmt.Sprintf(hcl, args...)
	}
	w.WriteFile("main.tf", requirements+strings.ReplaceAll(hcl, "NAME", w.Name))
	return w
}

// Command prepares a run of the CLI, for tests that signal it.
func (w *Workspace) Command(args ...string) *exec.Cmd {
	command := exec.Command(w.CLI, args...)
	command.Dir = w.Dir
	command.Env = append(os.Environ(),
		"TF_CLI_CONFIG_FILE="+filepath.Join(w.Dir, "cli.tfrc"), "XDG_CACHE_HOME="+filepath.Join(w.Dir, "cache"),
		"TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=-no-color",
		// Both spare CPU: the first skips making certificates for every plugin process.
		"TF_DISABLE_PLUGIN_TLS=1", "GOGC=400")
	command.Env = append(command.Env, w.Env...)
	return command
}

// Try runs the CLI and returns all it printed.
func (w *Workspace) Try(args ...string) (string, error) {
	output, err := w.Command(args...).CombinedOutput()
	return string(output), err
}

// Run runs a command of the CLI that must succeed.
func (w *Workspace) Run(args ...string) string {
	w.t.Helper()
	output, err := w.Try(args...)
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output
}

// Apply applies, and requires that the next plan is empty.
func (w *Workspace) Apply(args ...string) string {
	w.t.Helper()
	output := w.Run(append([]string{"apply", "-auto-approve"}, args...)...)
	w.RequireEmptyPlan()
	return output
}

// RequireEmptyPlan fails if a plan has anything to do.
func (w *Workspace) RequireEmptyPlan(args ...string) string {
	w.t.Helper()
	return w.Run(append([]string{"plan", "-detailed-exitcode"}, args...)...)
}

// Destroy destroys, and requires that nothing with the workspace's name is left on its host.
func (w *Workspace) Destroy() string {
	w.t.Helper()
	output := w.Run("destroy", "-auto-approve")
	w.host.RequireNothing(w.t, w.Name)
	return output
}

// PlanFails requires a plan to fail with each of the texts.
func (w *Workspace) PlanFails(texts ...string) string {
	w.t.Helper()
	return w.fails([]string{"plan"}, texts)
}

// ApplyFails requires an apply to fail with each of the texts.
func (w *Workspace) ApplyFails(texts ...string) string {
	w.t.Helper()
	return w.fails([]string{"apply", "-auto-approve"}, texts)
}

func (w *Workspace) fails(args, texts []string) string {
	w.t.Helper()
	output, err := w.Try(args...)
	if err == nil || strings.Contains(output, "panic:") {
		w.t.Fatalf("%s should fail with an error:\n%s", args[0], output)
	}
	RequireText(w.t, output, texts...)
	return output
}

// Output decodes a root output from state.
func (w *Workspace) Output(name string, into any) {
	w.t.Helper()
	value, ok := w.state().Outputs[name]
	if !ok {
		w.t.Fatalf("state has no output %q", name)
	}
	if err := json.Unmarshal(value.Value, into); err != nil {
		w.t.Fatal(err)
	}
}

// OutputString returns a root output that is a string.
func (w *Workspace) OutputString(name string) (text string) {
	w.t.Helper()
	w.Output(name, &text)
	return text
}

type state struct {
	Outputs map[string]struct{ Value json.RawMessage }
}

func (w *Workspace) state() (s state) {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate"))
	if err == nil {
		err = json.NewDecoder(bytes.NewReader(content)).Decode(&s)
	}
	if err != nil {
		w.t.Fatal(err)
	}
	return s
}

// RequireText fails unless the output holds each of the texts, however its lines were wrapped.
func RequireText(t testing.TB, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(unwrapped(output), unwrapped(text)) {
			t.Fatalf("%q is missing from:\n%s", text, output)
		}
	}
}

// RejectText fails if the output holds any of the texts.
func RejectText(t testing.TB, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(unwrapped(output), unwrapped(text)) {
			t.Fatalf("%q should not be in:\n%s", text, output)
		}
	}
}

func unwrapped(text string) string { return strings.Join(strings.Fields(text), " ") }
