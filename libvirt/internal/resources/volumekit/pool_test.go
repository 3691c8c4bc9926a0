package volumekit

import "testing"

func TestDirectoryOf(t *testing.T) {
	for key, want := range map[string]string{"/pool/a": "/pool", "/pool/": "/pool", "/dev/shm/p/a": "/dev/shm/p", "/dev/vg/a": "", "Xy12-uuid": "", "rbd/a": "rbd", "": ""} {
		if got := DirectoryOf(key); got != want {
			t.Errorf("%q is in %q, want %q", key, got, want)
		}
	}
}
