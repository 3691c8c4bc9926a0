package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var (
	classicBinary = flag.String("classic", "", "path of a dmacvicar/libvirt 0.8.3 binary to compare with")
	runs          = flag.Int("runs", 3, "runs of each measurement")
	slowRuns      = flag.Int("slow-runs", 1, "runs of each measurement that takes minutes")
)

var table []string

func TestMain(m *testing.M) {
	status := m.Run()
	if len(table) > 0 {
		fmt.Printf("\n| Work | Median | Compared with | Result | Target | Met |\n|---|---|---|---|---|---|\n%s\n", strings.Join(table, "\n"))
	}
	os.Exit(status)
}

// scaled makes the work a tenth under -short, which checks the benchmark itself.
func scaled(amount int64) int64 {
	if testing.Short() {
		return amount / 10
	}
	return amount
}

// figures are what one run measured, by name.
type figures map[string]float64

// medians runs the measurement that often, each time with a cleanup of its own.
func medians(b *testing.B, name string, count int, measure func(*testing.B) figures) figures {
	samples := map[string][]float64{}
	for range max(count, 1) {
		if !b.Run(name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			for figure, value := range measure(b) {
				b.ReportMetric(value, figure)
				samples[figure] = append(samples[figure], value)
			}
		}) {
			b.FailNow()
		}
	}
	result := figures{}
	for figure, values := range samples {
		slices.Sort(values)
		result[figure] = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	return result
}

// compare measures this provider, and classic if it was given.
func compare(b *testing.B, classicRuns int, measure func(*testing.B, provider) figures) (ours, classic figures) {
	ours = medians(b, "ours", *runs, func(b *testing.B) figures { return measure(b, thisProvider) })
	if *classicBinary != "" {
		classic = medians(b, "classic", classicRuns, func(b *testing.B) figures { return measure(b, classicProvider) })
	}
	return ours, classic
}

// A target bounds a result from above or below.
type target struct {
	bound   float64
	atLeast bool
}

func atLeast(bound float64) target { return target{bound, true} }
func atMost(bound float64) target  { return target{bound, false} }

// addRow adds a line to the table. The result and its target are printed with the unit.
func addRow(work, median, comparedWith string, result float64, unit string, t target) {
	sign, met := "≤", "yes"
	if t.atLeast {
		sign = "≥"
	}
	if result != t.bound && result > t.bound != t.atLeast {
		met = "NO"
	}
	table = append(table, fmt.Sprintf("| %s | %s | %s | %.3g%s | %s %g%s | %s |", work, median, comparedWith, result, unit, sign, t.bound, unit, met))
}

func addNote(work, median, comparedWith, result string) {
	table = append(table, fmt.Sprintf("| %s | %s | %s | %s | | |", work, median, comparedWith, result))
}

// addSpeedup compares times with classic's, which is zero if it was not run.
func addSpeedup(work string, ours, classic, factor float64) {
	if classic == 0 {
		addNote(work, seconds(ours), "", "")
		return
	}
	addRow(work, seconds(ours), "classic: "+seconds(classic), classic/ours, "× faster", atLeast(factor))
}

func seconds(value float64) string   { return fmt.Sprintf("%.2f s", value) }
func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/mebibyte) }
