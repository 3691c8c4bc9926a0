package secret

import "testing"

func TestOnlyACephKeyIsDecoded(t *testing.T) {
	const key, decoded = "AQAAAAAAAAAAABAAMDEyMzQ1Njc4OWFiY2RlZg==", "\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x10\x000123456789abcdef"
	for _, saved := range []string{key, key + "\n", "\ufeff" + key + "\r\n"} {
		if got := Bytes(saved); string(got) != decoded {
			t.Errorf("%q gave %q", saved, got)
		}
	}
	for _, passphrase := range []string{"", " hunter2\n", "cGFzc3dvcmQ=", key[:36], "AQAAAAAAAAAAABEAMDEyMzQ1Njc4OWFiY2RlZg=="} {
		if got := Bytes(passphrase); string(got) != passphrase {
			t.Errorf("%q gave %q", passphrase, got)
		}
	}
}
