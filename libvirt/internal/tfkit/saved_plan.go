package tfkit

import (
	"archive/zip"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
)

// setSaved puts a value into a plan's private data, in the form that readSaved finds.
func setSaved(private *[]byte, key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return setPrivate(private, key, text)
}

// readSaved returns each change's value for the key, from the plan's file on the command line. It takes nothing
// but this server's own entries, and finds none in an encrypted plan, or one of another format.
func readSaved[T any](command commandLine, key string) (values []T) {
	entry := regexp.MustCompile(`"` + key + `":"([A-Za-z0-9+/=]+)"`)
	_, arguments := command.verb()
	for _, argument := range arguments {
		for _, match := range entry.FindAllSubmatch(changesIn(argument), -1) {
			var value T
			if text, err := base64.StdEncoding.DecodeString(string(match[1])); err == nil && json.Unmarshal(text, &value) == nil {
				values = append(values, value)
			}
		}
	}
	return values
}

// changesIn returns the part of a plan's file that lists the changes, and nothing for any other argument.
func changesIn(file string) []byte {
	// Opening a pipe, as a file of variables may be, would wait for a writer.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil
	}
	defer archive.Close()
	changes, _ := fs.ReadFile(archive, "tfplan")
	return changes
}
