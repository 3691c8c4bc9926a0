package tfkit

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// A commandLine holds Terraform's arguments. They tell what the protocol does not: they move a refusal to another step,
// spare requests, or name the saved plan. Whatever they say, an apply is allowed nothing that its plan did not show.
type commandLine []string

// terraformCommand has only the environment's arguments where the system does not show the others.
var terraformCommand = sync.OnceValue(func() commandLine {
	arguments, _ := (&process.Process{Pid: int32(os.Getppid())}).CmdlineSlice()
	return commandLine(arguments).withEnvironment()
})

// withEnvironment puts the environment's arguments where Terraform does: before those that were typed, which override them.
func (c commandLine) withEnvironment() commandLine {
	verb, typed := c.verb()
	variables := []string{"TF_CLI_ARGS_" + verb, "TF_CLI_ARGS"}
	if verb == "" {
		variables = []string{"TF_CLI_ARGS_plan", "TF_CLI_ARGS_apply", "TF_CLI_ARGS"}
	}
	all := slices.Clone(c[:len(c)-len(typed)])
	for _, variable := range variables {
		all = append(all, strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(os.Getenv(variable)))...)
	}
	return append(all, typed...)
}

// TerraformTargets reports whether the run may leave some of the objects in state out.
func TerraformTargets() bool { return terraformCommand().targets() }

func (c commandLine) targets() bool {
	return slices.ContainsFunc(c, func(argument string) bool {
		argument = strings.Replace(argument, "--", "-", 1)
		return strings.HasPrefix(argument, "-target") || strings.HasPrefix(argument, "-exclude")
	})
}

// TerraformRefreshes reports whether the user has left the refresh on.
func TerraformRefreshes() bool { return terraformCommand().refreshes() }

// verb returns the subcommand, and the arguments after it.
func (c commandLine) verb() (string, []string) {
	for i := 1; i < len(c); i++ {
		if !strings.HasPrefix(c[i], "-") {
			return c[i], c[i+1:]
		}
	}
	return "", nil
}

// destroys reports whether the run is a destroy, which begins with an ordinary plan that it throws away.
func (c commandLine) destroys() bool {
	verb, _ := c.verb()
	return c.flag("destroy", verb == "destroy")
}

// appliesAfterRefresh reports whether the run is an apply that, if it makes a plan first, refreshes each object before it plans that.
func (c commandLine) appliesAfterRefresh() bool {
	verb, _ := c.verb()
	return verb == "apply" && c.refreshes() && !c.flag("minimal-refresh", false)
}

func (c commandLine) refreshes() bool { return c.flag("refresh", true) }

// flag returns the last value of a boolean flag.
func (c commandLine) flag(name string, value bool) bool {
	for _, argument := range c {
		if given, text, hasValue := strings.Cut(argument, "="); given == "-"+name || given == "--"+name {
			value, _ = strconv.ParseBool(text)
			value = value || !hasValue
		}
	}
	return value
}
