package domain

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"terraform-provider-libvirt/xmlgen"
)

// contentID is the end of a seed's ID, which tells one content from the next. An imported seed has the nil UUID there.
var contentID = regexp.MustCompile(`;[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

var importedContentID = ";" + uuid.Nil.String()

// fingerprint identifies a configuration: by a hash of it with its seeds as if imported, and by their content IDs.
func fingerprint(spec *xmlgen.Domain) string {
	text := specText(spec)
	return hashOf(contentID.ReplaceAllLiteralString(text, importedContentID)) + strings.Join(contentID.FindAllString(text, -1), "")
}

// madeFrom reports whether a fingerprint is that of the configuration, whose seeds may have been imported since.
func madeFrom(recorded string, spec *xmlgen.Domain) bool {
	// Earlier releases hashed the content IDs too.
	return recorded == hashOf(specText(spec)) ||
		slices.EqualFunc(strings.Split(recorded, ";"), strings.Split(fingerprint(spec), ";"), func(was, is string) bool {
			return was == is || is == uuid.Nil.String()
		})
}

func specText(spec *xmlgen.Domain) string {
	text, _ := json.Marshal(spec) // a spec holds nothing that JSON cannot
	return string(text)
}

func hashOf(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
