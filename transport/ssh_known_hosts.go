package transport

import (
	"crypto/hmac"
	"crypto/sha1" // The format of hashed host names is fixed.
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"terraform-provider-libvirt/transport/bom"
	"terraform-provider-libvirt/transport/sshconfig"
)

const (
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"
)

// A knownHost is a line of a known_hosts file.
type knownHost struct {
	marker, hosts string
	key           ssh.PublicKey
	file          string
	line          int
}

// parseKnownHosts skips the lines that it cannot read, as ssh does, and returns their numbers.
// The library's reader fails a whole file for one such line.
func parseKnownHosts(text, file string) (entries []knownHost, unread []int) {
	for i, line := range strings.Split(text, "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		entry := knownHost{file: file, line: i + 1}
		if strings.HasPrefix(fields[0], "@") {
			entry.marker, fields = fields[0], fields[1:]
		}
		// A bare key, as in a .pub file, has no hosts.
		if entry.key = decodeKey(fields); entry.key == nil && len(fields) > 0 {
			entry.hosts, entry.key = fields[0], decodeKey(fields[1:])
		}
		if entry.key == nil {
			unread = append(unread, entry.line)
		} else {
			entries = append(entries, entry)
		}
	}
	return entries, unread
}

func decodeKey(fields []string) ssh.PublicKey {
	if len(fields) < 2 {
		return nil
	}
	blob, _ := base64.StdEncoding.DecodeString(fields[1])
	key, _ := ssh.ParsePublicKey(blob)
	return key
}

func (k knownHost) names(name string) bool {
	hashed, isHashed := strings.CutPrefix(k.hosts, "|1|")
	if !isHashed {
		return sshconfig.Matches(strings.Split(strings.ToLower(k.hosts), ","), name)
	}
	encodedSalt, hash, _ := strings.Cut(hashed, "|")
	salt, _ := base64.StdEncoding.DecodeString(encodedSalt)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == hash
}

func parseInlineHostKeys(text string) ([]knownHost, error) {
	entries, unread := parseKnownHosts(bom.Strip(text), "the ssh block's host_key")
	if len(unread) > 0 {
		return nil, fmt.Errorf("line %d is not a public key; give lines such as \"ssh-ed25519 AAAA...\", or those that ssh-keyscan prints", unread[0])
	}
	if len(entries) == 0 && text != "" {
		return nil, errors.New("it holds no public key")
	}
	return entries, nil
}

// CheckHostKey says what is wrong with a value for Options.HostKey.
func CheckHostKey(text string) error {
	_, err := parseInlineHostKeys(text)
	return err
}

func addKnownHost(file, name string, key ssh.PublicKey) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if old, _ := os.ReadFile(file); len(old) > 0 && old[len(old)-1] != '\n' {
		line = "\n" + line
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(line)
	return errors.Join(err, out.Close())
}
