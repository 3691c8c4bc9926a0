package acceptance

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"terraform-provider-libvirt/scripts/labtest"
)

func TestDomainSignedURL(t *testing.T) {
	if !labtest.IsDebian13() {
		labtest.Require(t)
		if found, _ := filepath.Glob("/usr/lib/*/qemu/block-curl.so"); len(found) == 0 {
			t.Skip("needs QEMU's HTTP driver, from qemu-block-extra")
		}
	}
	w, guest := domainWorkspace(t)
	const first, second = "sig=first%2Fhunter%3D&expires=1700000000", "sig=second+hunter&name=a%20b"
	expired := "token=" + strings.Repeat("expiredhunter", 200)
	var asked sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		asked.Store(request.URL.RawQuery, true)
		if request.URL.RawQuery == expired {
			reply.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeContent(reply, request, "", time.Time{}, bytes.NewReader(make([]byte, 1<<20)))
	}))
	t.Cleanup(server.Close)
	config := func(query string) string {
		return guestHCL(fmt.Sprintf("memory = 64\ndisk { url = %q }", server.URL+"/install.iso?"+query))
	}
	log := filepath.Join(w.Dir, "log")
	w.Env = append(w.Env, "TF_LOG=trace", "TF_LOG_PATH="+log)
	// The plan shows the attribute, as it does any that is not marked sensitive.
	requireQuietFailure := func() {
		t.Helper()
		_, message, _ := strings.Cut(w.Config(config(expired)).ApplyFails("[redacted]"), "Error: ")
		labtest.RejectText(t, message, "hunter")
	}
	requireQuietFailure()

	pid := ""
	for _, query := range []string{first, second} {
		w.Config(config(query)).Apply()
		if _, ok := asked.Load(query); !ok || pid != "" && guest.pid() != pid {
			t.Fatalf("the running QEMU did not ask with %q", query)
		}
		pid = guest.pid()
	}
	if content, err := os.ReadFile(log); err != nil || bytes.Contains(content, []byte("hunter")) {
		t.Errorf("a query is in the log (%v)", err)
	}

	// A guest from before queries were kept is left as it is.
	guest.virsh("destroy")
	stored := guest.stored()
	stored.root.FindElement("devices/disk/source").RemoveAttr("query")
	labtest.A.VirshXML(t, stored.at("."), "define")
	guest.virsh("start")
	w.RequireEmptyPlan()
	w.Destroy()
}
