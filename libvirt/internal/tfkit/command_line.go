package tfkit

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/process"
)

// A commandLine holds Terraform's arguments. They tell two things that the protocol does not. Whatever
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

// destroys reports whether the run is a destroy, which begins with an ordinary plan that it throws away.
func (c commandLine) destroys() bool {
	if len(c) < 2 {
		return false
	}
	verb := slices.IndexFunc(c[1:], func(argument string) bool { return !strings.HasPrefix(argument, "-") })
	return c.flag("destroy", c[1+verb] == "destroy")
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
