package acceptance

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

const noLab = "SKIPPED: all tests that need the lab, which has a real libvirtd. Run make test for those."

// TestMain says once that there is no lab, where each test would skip unseen.
func TestMain(m *testing.M) {
	flag.Parse()
	chosen := flag.Lookup("test.run").Value.String() + flag.Lookup("test.list").Value.String()
	switch {
	case labtest.Inside():
		m.Run()
	case os.Getenv("LIBVIRT_LAB_REQUIRED") != "":
		fmt.Println("LIBVIRT_LAB_REQUIRED is set, but the tests are not running in the lab")
		os.Exit(1)
	case chosen != "":
		sayThereIsNoLab()
		m.Run()
	default:
		sayThereIsNoLab()
		// go test turns this line into "[no tests to run]" on the package's summary. It caches no result without m.Run.
		fmt.Println("testing: warning: no tests to run")
	}
}

// sayThereIsNoLab writes to the terminal if there is one, because go test ./... hides a passing package's output.
func sayThereIsNoLab() {
	terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil || testing.Verbose() {
		fmt.Println(noLab)
		return
	}
	defer terminal.Close()
	_, _ = fmt.Fprintln(terminal, noLab)
}
