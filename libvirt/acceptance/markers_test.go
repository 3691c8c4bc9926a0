package acceptance

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

// The short run has each kind of edit once, and each kind of interruption.
const shortRunEdits, shortRunSeed = 32, 4545

// TestMarkers writes a marker into each disk, TPM and UEFI store of a small stack, and edits the stack at random.
// No marker may go, and no guest may stop, unless the plan said so. LIBVIRT_LAB_EDITS and LIBVIRT_LAB_SEED choose another run.
func TestMarkers(t *testing.T) {
	t.Parallel()
	edits, seed := numberFromEnv(t, "LIBVIRT_LAB_EDITS", shortRunEdits), numberFromEnv(t, "LIBVIRT_LAB_SEED", shortRunSeed)
	r := newMarkerRun(t)
	defer func() {
		if t.Failed() {
			t.Logf("LIBVIRT_LAB_SEED=%d LIBVIRT_LAB_EDITS=%d failed at the last of these steps:\n%s\n\nIt printed:\n%s", seed, edits, strings.Join(r.steps, "\n"), r.transcript)
		}
	}()

	stack := newMarkedStack()
	r.take(&stackStep{before: stack, after: stack, edits: []stackEdit{{"create", "all"}}})
	began, mix := time.Now(), map[string]int{}
	for step := range stackSteps(stack, seed, edits) {
		r.take(step)
		stack = step.result()
		for _, edit := range step.edits {
			mix[edit.kind]++
		}
	}
	t.Logf("%d edits in %d steps, %v each\nedits: %v\ninterruptions: %v\nannounced losses: %v",
		edits, len(r.steps)-1, (time.Since(began) / time.Duration(edits)).Round(time.Millisecond), mix, r.interruptions, r.oracle.losses)
	r.destroy(stack)
}

// TestShortMarkerRunHasEveryEdit fails when a change to editKinds calls for another seed.
func TestShortMarkerRunHasEveryEdit(t *testing.T) {
	var dealt []string
	for step := range stackSteps(newMarkedStack(), shortRunSeed, shortRunEdits) {
		for _, edit := range step.edits {
			dealt = append(dealt, edit.kind)
		}
		if step.interruption != nil {
			dealt = append(dealt, step.interruption.name)
		}
	}
	for _, kind := range editKinds {
		if !slices.Contains(dealt, kind.name) {
			t.Errorf("the short run lacks %q", kind.name)
		}
	}
}

func numberFromEnv(t *testing.T, variable string, otherwise int) int {
	t.Helper()
	if os.Getenv(variable) == "" {
		return otherwise
	}
	number, err := strconv.Atoi(os.Getenv(variable))
	if err != nil || number < 1 {
		t.Fatalf("%s must be a positive number, not %q", variable, os.Getenv(variable))
	}
	return number
}

// A markerRun plans and applies as an operator would, under the eyes of the oracle.
type markerRun struct {
	t      *testing.T
	w      *labtest.Workspace
	wire   *tripwire
	oracle *markerOracle
	steps  []string
	// transcript is what the CLI has printed in the present step.
	transcript    string
	interruptions map[string]int
}

func newMarkerRun(t *testing.T) *markerRun {
	t.Helper()
	labtest.Require(t)
	// The files come first, so that they outlive the workspace's guests.
	files := newStackFiles(t)
	r := &markerRun{t: t, w: labtest.NewWorkspace(t), wire: newTripwire(t), interruptions: map[string]int{}}
	r.w.Env = append(r.w.Env, "LIBVIRT_DEFAULT_URI=qemu:///system?socket="+r.wire.socket)
	r.oracle = newMarkerOracle(&markedHost{t: t, files: files, prefix: r.w.Name + "-"})
	return r
}

func (r *markerRun) begin(step *stackStep) {
	r.steps, r.transcript = append(r.steps, fmt.Sprintf("%3d  %v", len(r.steps), step)), ""
	r.w.Config(step.after.hcl(r.oracle.files))
}

// take applies a step until the plan is empty, and then renews the markers.
func (r *markerRun) take(step *stackStep) {
	r.t.Helper()
	r.begin(step)
	if step.refusal != "" {
		r.requireRefusal(step)
		return
	}
	// Each interruption, piece of advice or revert earns the step one more apply.
	applies, args, interruption, interrupted := 1, step.planArgs, step.interruption, false
	if step.reverts {
		applies++
	}
	for ; ; applies-- {
		notice, log, changes := r.plan(args...)
		r.requireNoError(log)
		r.oracle.judgePlan(step, notice)
		if !changes {
			break
		} else if applies == 0 {
			r.t.Fatalf("the plan is not empty:\n%s", r.w.Run("show", "plan"))
		}
		log, hit := r.apply(interruption)
		args, interruption = nil, nil
		r.oracle.judgeApply(notice, !hit && len(log.errors()) == 0)
		if hit || interrupted && r.followAdvice(log) {
			interrupted = true
			r.oracle.doubt(step)
			applies++
		} else {
			r.requireNoError(log)
		}
		r.stopIfFailed()
	}
	r.stopIfFailed()
	r.oracle.mark(step.after)
}

// requireRefusal takes the step back after the plan or the apply has refused it. Nothing may be lost.
func (r *markerRun) requireRefusal(step *stackStep) {
	r.t.Helper()
	_, log, changes := r.plan()
	if changes {
		log, _ = r.apply(nil)
		r.oracle.judgeApply(planNotice{}, false)
	}
	if !slices.ContainsFunc(log.errors(), func(d cliDiagnostic) bool { return strings.Contains(d.Summary+d.Detail, step.refusal) }) {
		r.t.Errorf("there should be an error about %q", step.refusal)
	}
	r.stopIfFailed()
	r.w.Config(step.before.hcl(r.oracle.files))
	if changes {
		r.w.RequireEmptyPlan()
	}
}

func (r *markerRun) destroy(stack *markedStack) {
	r.t.Helper()
	open := stack.clone()
	if open.unprotect(); !slices.Equal(open.volumes, stack.volumes) {
		r.take(&stackStep{before: stack, after: open, edits: []stackEdit{{"remove protection", "all"}}})
	}
	r.begin(&stackStep{after: open, edits: []stackEdit{{"destroy", "all"}}})
	notice, log, _ := r.plan("-destroy")
	r.requireNoError(log)
	r.oracle.judgePlan(&stackStep{before: open, after: new(markedStack)}, notice)
	log, _ = r.apply(nil)
	r.requireNoError(log)
	r.oracle.judgeApply(notice, true)
	labtest.A.RequireNothing(r.t, r.w.Name)
	r.oracle.requireNoFiles()
}

// plan saves a plan, and reports whether it has changes.
func (r *markerRun) plan(args ...string) (notice planNotice, log cliLog, changes bool) {
	r.t.Helper()
	command := r.w.Command(append([]string{"plan", "-json", "-out=plan", "-detailed-exitcode"}, args...)...)
	output, err := command.CombinedOutput()
	log, changes = r.record(output), command.ProcessState.ExitCode() == 2
	shown := []byte("{}")
	if changes {
		shown, err = r.w.Command("show", "-json", "plan").Output()
	}
	if err != nil && len(log.errors()) == 0 {
		r.t.Fatal(err)
	}
	return readPlanNotice(r.t, r.oracle.markedHost, log, shown), log, changes
}

// apply applies the saved plan, and returns once the daemon is at rest. An interruption misses an apply with too few writes.
func (r *markerRun) apply(interruption *interruption) (log cliLog, hit bool) {
	r.t.Helper()
	var output bytes.Buffer
	command := r.w.Command("apply", "-json", "plan")
	command.Stdout, command.Stderr, command.SysProcAttr = &output, &output, &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		r.t.Fatal(err)
	}
	if interruption != nil {
		r.wire.arm(interruption.atWrite, func() {
			hit = true
			interruption.hit(command.Process.Pid)
		})
	}
	err := command.Wait()
	r.wire.arm(0, nil)
	soon(r.t, "the daemon has answered every call", r.wire.isIdle)
	if log = r.record(output.Bytes()); hit {
		r.interruptions[interruption.name]++
	} else if err != nil && len(log.errors()) == 0 {
		r.t.Fatal(err)
	}
	return log, hit
}

var (
	importAdvice   = regexp.MustCompile(`import \{\s+to = .+\s+id = "(.+)"`)
	leftoverAdvice = regexp.MustCompile(`If it is that leftover, delete it and apply again:\s+virsh vol-delete --pool "(.+)" "(.+)"`)
)

// followAdvice does as the errors say, if all are about objects that a killed provider had made and not recorded.
func (r *markerRun) followAdvice(log cliLog) bool {
	r.t.Helper()
	for _, d := range log.errors() {
		if volume := leftoverAdvice.FindStringSubmatch(d.Detail); volume != nil {
			labtest.A.Virsh(r.t, "vol-delete", "--pool", volume[1], volume[2])
			r.interruptions["leftovers to delete"]++
		} else if id := importAdvice.FindStringSubmatch(d.Detail); id != nil {
			r.w.Run("import", d.Address, id[1])
			r.interruptions["objects to import"]++
		} else {
			return false
		}
	}
	return len(log.errors()) > 0
}

func (r *markerRun) record(output []byte) cliLog {
	r.t.Helper()
	log := parseCLILog(output)
	r.transcript += log.text + "\n"
	if strings.Contains(log.text, "panic:") {
		r.t.Fatal("a panic")
	}
	return log
}

func (r *markerRun) requireNoError(log cliLog) {
	r.t.Helper()
	if failures := log.errors(); len(failures) > 0 {
		r.t.Fatalf("an unexpected error: %+v", failures)
	}
}

func (r *markerRun) stopIfFailed() {
	if r.t.Failed() {
		r.t.FailNow()
	}
}
