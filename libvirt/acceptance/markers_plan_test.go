package acceptance

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

type cliDiagnostic struct{ Severity, Summary, Detail, Address string }

// A cliLog is what a run of the CLI with -json printed.
type cliLog struct {
	diagnostics []cliDiagnostic
	// text has the same for a person.
	text string
}

func parseCLILog(output []byte) (log cliLog) {
	for line := range bytes.Lines(output) {
		var entry struct {
			Message    string `json:"@message"`
			Type       string
			Diagnostic *cliDiagnostic
		}
		switch {
		case json.Unmarshal(line, &entry) != nil:
			log.text += string(line)
		case strings.Contains(entry.Message, "development overrides"):
		case entry.Diagnostic != nil:
			log.diagnostics = append(log.diagnostics, *entry.Diagnostic)
			log.text += strings.TrimSpace(entry.Message+" ["+entry.Diagnostic.Address+"]\n    "+entry.Diagnostic.Detail) + "\n"
		case slices.Contains([]string{"planned_change", "change_summary", "apply_complete", "log"}, entry.Type):
			log.text += entry.Message + "\n"
		}
	}
	return log
}

func (l cliLog) errors() []cliDiagnostic {
	return slices.DeleteFunc(slices.Clone(l.diagnostics), func(d cliDiagnostic) bool { return d.Severity != "error" })
}

// A planNotice is what a plan tells its reader of losses. Guests go by their labels, and volumes by their names in the stack.
type planNotice struct {
	// erases has the warning for each volume.
	erases map[string]string
	// reverts has the snapshot for each guest.
	reverts map[string]string
	drops   map[guestStore]bool
	// stopsForDisk and restarts are the guests that go down; so do those that it removes, by destroying or replacing them.
	stopsForDisk, restarts, removes map[string]bool
	severalAtOnce                   bool
}

type guestStore struct {
	guest string
	store firmwareStore
}

var (
	erasesLine  = regexp.MustCompile("^This plan erases `([^`]+)`")
	stopsLine   = regexp.MustCompile("^This plan .*stops (?:guest )?`([^`]+)`")
	revertsLine = regexp.MustCompile("^This plan reverts guest `([^`]+)` to snapshot `([^`]+)`")
	dropsLine   = regexp.MustCompile("^This plan drops the (TPM state|UEFI variables) of guest `([^`]+)`")
)

// readPlanNotice reads a plan's warnings, and its changes as "show -json" prints them.
func readPlanNotice(t *testing.T, h *markedHost, log cliLog, shown []byte) planNotice {
	t.Helper()
	n := planNotice{
		erases: map[string]string{}, reverts: map[string]string{}, drops: map[guestStore]bool{},
		stopsForDisk: map[string]bool{}, restarts: map[string]bool{}, removes: map[string]bool{},
	}
	for _, d := range log.diagnostics {
		if m := erasesLine.FindStringSubmatch(d.Summary); m != nil {
			volume := strings.TrimPrefix(m[1], h.prefix)
			if n.erases[volume] != "" {
				t.Errorf("the plan warns twice that it erases %s", volume)
			}
			n.erases[volume] = d.Summary
		}
		if m := stopsLine.FindStringSubmatch(d.Summary); m != nil {
			n.stopsForDisk[h.guestLabel(m[1])] = true
		}
		if m := revertsLine.FindStringSubmatch(d.Summary); m != nil {
			n.reverts[h.guestLabel(m[1])] = m[2]
		}
		if m := dropsLine.FindStringSubmatch(d.Summary); m != nil {
			n.drops[guestStore{h.guestLabel(m[2]), firmwareStore(m[1])}] = true
		}
		n.severalAtOnce = n.severalAtOnce || strings.HasPrefix(d.Summary, "This plan takes several guests down at once")
	}

	var plan struct {
		Changes []struct {
			Type, Name string
			Change     plannedGuest
		} `json:"resource_changes"`
	}
	if err := json.Unmarshal(shown, &plan); err != nil {
		t.Fatalf("%v: %s", err, shown)
	}
	for _, c := range plan.Changes {
		if c.Type == "libvirt_domain" {
			n.removes[c.Name] = slices.Contains(c.Change.Actions, "delete")
			n.restarts[c.Name] = slices.Contains(c.Change.Actions, "update") && c.Change.saysRestart()
		}
	}
	return n
}

type plannedGuest struct {
	Actions       []string
	Before, After map[string]any
	Unknown       map[string]any `json:"after_unknown"`
}

func (g plannedGuest) saysRestart() bool {
	if reasons, _ := g.After["restart_reasons"].([]any); len(reasons) > 0 || g.Before["running"] == true && g.After["running"] == false {
		return true
	}
	// "(known after apply)" alone would excuse anything, so the plan must also show a change that calls for a restart.
	return g.Unknown["restart_reasons"] == true && (g.Before["pending_restart"] == true ||
		slices.ContainsFunc([]string{"name", "vcpu", "firmware", "tpm"}, func(name string) bool { return !reflect.DeepEqual(g.Before[name], g.After[name]) }))
}

func (n planNotice) takesDown(guest string) bool {
	return n.stopsForDisk[guest] || n.restarts[guest] || n.removes[guest] || n.reverts[guest] != ""
}
