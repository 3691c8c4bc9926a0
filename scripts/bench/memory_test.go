package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkMemory uses the link on which an upload buffers most.
func BenchmarkMemory(b *testing.B) {
	peakFor := func(gibibytes int64, count int) float64 {
		return medians(b, fmt.Sprint(gibibytes, "GiB"), count, func(b *testing.B) figures {
			r, image := newRig(b, thisProvider), denseImage(b, scaled(gibibytes<<30))
			r.behind(gigabit)
			r.Config(volumes, 1, image)
			peak := r.peakOfApply()
			r.requireDisk("disk0", image)
			return figures{"peak": peak}
		})["peak"]
	}
	small, large := peakFor(1, *runs), peakFor(10, *slowRuns)
	addRow("Peak memory for a dense 1 GiB image, 1 Gbit/s, 20 ms", mebibytes(small), "", small/mebibyte, " MiB", atMost(100))
	addRow("… for 10 GiB", mebibytes(large), fmt.Sprintf("%.3g× that for 1 GiB", large/small), large/mebibyte, " MiB", atMost(100))
}

// peakOfApply returns the most resident memory, in bytes, that the kernel recorded for any child of the CLI.
func (r rig) peakOfApply() (peak float64) {
	apply, output := r.Command("apply", "-auto-approve"), new(bytes.Buffer)
	apply.Stdout, apply.Stderr = output, output
	if err := apply.Start(); err != nil {
		r.b.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- apply.Wait() }()
	for {
		select {
		case <-time.After(50 * time.Millisecond):
			peak = max(peak, peakOfChildren(apply.Process.Pid))
		case err := <-done:
			if err != nil || peak == 0 {
				r.b.Fatalf("no peak was measured: %v\n%s", err, output)
			}
			return peak
		}
	}
}

func peakOfChildren(parent int) (peak float64) {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		status, _ := os.ReadFile(file)
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found && bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", parent)) {
			var kibibytes float64
			_, _ = fmt.Sscan(rest, &kibibytes)
			peak = max(peak, kibibytes*1024)
		}
	}
	return peak
}
