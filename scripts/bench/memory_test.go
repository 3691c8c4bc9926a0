package bench

import (
	"fmt"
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
	apply, done := r.start("apply", "-auto-approve")
	for {
		select {
		case <-time.After(50 * time.Millisecond):
		case err := <-done:
			if err != nil || peak == 0 {
				r.b.Fatalf("no peak was measured: %v", err)
			}
			return peak
		}
		for _, status := range childrenOf(apply.Process.Pid) {
			var kibibytes float64
			_, rest, _ := strings.Cut(status, "VmHWM:")
			_, _ = fmt.Sscan(rest, &kibibytes)
			peak = max(peak, kibibytes*1024)
		}
	}
}
