package image

import (
	"crypto/sha512"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var (
	rightSum = strings.Repeat("a1", 32)
	otherSum = strings.Repeat("b2", 32)
)

func TestChecksumListsAsTheyArePublished(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(rightSum + "  my disk.img\r\n")
	for name, list := range map[string]string{
		"GNU":         "OTHER  other.img\nRIGHT  my disk.img\nOTHER  my disk.img.xz\n",
		"GNU binary":  "RIGHT *my disk.img",
		"Windows":     "\ufeff" + strings.ToUpper(rightSum) + "\t.\\my disk.img \r\n\r\n",
		"UTF-16":      utf16,
		"BSD, signed": "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n# my disk.img: 5 bytes\nMD5 (my disk.img) = 00\nSHA256 (my disk.img) = RIGHT\n",
		"OpenSSL":     "SHA2-256(my disk.img)= RIGHT\n",
		"directories": "OTHER  ./arm64/my disk.img\nRIGHT  ./amd64/my disk.img\n",
		"bare":        "RIGHT\n",
	} {
		list = strings.NewReplacer("RIGHT", rightSum, "OTHER", otherSum).Replace(list)
		if got, err := findDigest([]byte(list), "/images/amd64/my disk.img"); string(got) != rightSum {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for list, want := range map[string]string{
		"<html>": "holds no SHA-256", otherSum + "  b.img": `no entry for "a.img"`, otherSum + "  a.img\n" + rightSum + "  a.img": "different checksums",
	} {
		_, err := findDigest([]byte(list), "/a.img")
		requireError(t, err, want)
	}
}

func TestChecksumSpellings(t *testing.T) {
	content := noise(5000, 6)
	file, sum := fileOf(t, "a.img", content), fmt.Sprintf("%x", sha512.Sum512(content))
	list := serve(t, []byte(otherSum+"  a.img\n"+sum+"  a.img\n"), nil).URL
	for _, checksum := range []string{"sha512:" + sum, strings.ToUpper(sha256Of(content)) + "\n", list, "file://" + fileOf(t, "SUMS", []byte(sum))} {
		requireContent(t, Source{Location: file, Checksum: checksum}, content)
	}
	for _, checksum := range []string{rightSum, "sha256:" + sum, "sha512:" + rightSum, "md5:" + rightSum[:32], "sha256:" + rightSum[1:] + "g"} {
		requireError(t, CheckChecksum(checksum), "64 hexadecimal digits")
	}
}

func FuzzChecksumList(f *testing.F) {
	f.Add(rightSum+"  a\nSHA256 (b) = "+otherSum, "/a")
	f.Fuzz(func(t *testing.T, list, file string) {
		if found, err := findDigest([]byte(list), file); err == nil && CheckChecksum(found.String()) != nil {
			t.Errorf("%q is no digest", found)
		}
	})
}
