package tfkit

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// A commandLine holds Terraform's arguments. They tell what the protocol does not. Whatever
// they say, an apply is allowed nothing more: they move a refusal to another step, or spare requests.
type commandLine []string

// terraformCommand is empty where the system does not show it.
var terraformCommand = sync.OnceValue(func() commandLine {
	arguments, _ := (&process.Process{Pid: int32(os.Getppid())}).CmdlineSlice()
	for _, variable := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_plan", "TF_CLI_ARGS_apply"} {
		arguments = append(arguments, strings.Fields(os.Getenv(variable))...)
	}
	return arguments
})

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
