package acceptance

import (
	"sync"
	"syscall"
	"testing"

	"terraform-provider-libvirt/scripts/labtest"
)

// Procedures, by their numbers in remote_protocol.x.
const (
	callCapabilities       = 7
	callStartGuest         = 9
	callDefineGuest        = 11
	callPowerOff           = 12
	callGuestXML           = 14
	callDomainSetAutostart = 29
	callNetworkCreate      = 39
	callNetworkDefine      = 41
	callDefinePool         = 77
	callStartPool          = 78
	callPoolRefresh        = 83
	callPoolAutostart      = 90
	callVolumeCreate       = 93
	callVolumeDelete       = 94
	callVolumeXML          = 99
	callVolumePath         = 100
	callVolumeCopy         = 125
	callSecretDefine       = 142
	callSecretSetValue     = 144
	callDomainMemoryStats  = 159
	callUpdateDevice       = 174
	callVolumeDownload     = 209
	callGuestState         = 212
	callUndefineGuest      = 231
	callBlockJobAbort      = 237
	callDomainSetMetadata  = 264
	callListVolumes        = 282
	callJobStats           = 298
	callMigratePrepare     = 303
	callMigrateFinish      = 306
	callMigrateConfirm     = 307
	callBlockCopy          = 345
	callRenameGuest        = 358
	callBackupBegin        = 421
)

// killBeforeCall kills an apply at its first call of a procedure, which never reaches the daemon.
func killBeforeCall(t *testing.T, w *labtest.Workspace, relay *labtest.Relay, procedure uint32, args ...string) {
	t.Helper()
	reached, killed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(reached); <-killed })
	relay.HoldCalls(func(called uint32) {
		if called == procedure {
			hold()
		}
	})
	defer close(killed)
	defer relay.HoldCalls(nil)
	apply, ended := startApply(t, w, args...), make(chan error, 1)
	go func() { ended <- apply.Wait() }()
	select {
	case <-reached:
		apply.signal(syscall.SIGKILL)
		<-ended
		relay.Cut()
	case err := <-ended:
		t.Fatalf("the apply ended before call %d: %v\n%s", procedure, err, apply.output)
	}
}

// throughRelay makes the workspace reach host A through a relay that counts.
func throughRelay(t *testing.T, w *labtest.Workspace) *labtest.Relay {
	t.Helper()
	relay := labtest.NewRelay(t, "127.0.0.1:16509", labtest.Link{})
	w.Env = append(w.Env, "LIBVIRT_DEFAULT_URI="+relay.TCPURI())
	return relay
}
