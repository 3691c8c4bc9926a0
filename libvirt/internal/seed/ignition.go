package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// MaxSize bounds a configuration volume, which is held in memory and in state.
const MaxSize = 64 << 20

// Content is a file's path or the text itself, as the content attribute of Ignition and Combustion volumes is.
type Content string

func (c Content) IsFile() bool {
	info, err := os.Stat(string(c))
	return err == nil && info.Mode().IsRegular()
}

// IsMissingFile reports whether the content looks like a path, but names no file. An apply may yet write it.
func (c Content) IsMissingFile() bool {
	text := string(c)
	if strings.ContainsAny(text, "\n{}\"") || strings.HasPrefix(text, "#") || strings.Contains(text, ": ") {
		return false
	}
	first, _, _ := strings.Cut(text, " ")
	return (strings.ContainsAny(first, `/\`) || filepath.Ext(first) != "") && !c.IsFile()
}

// Bytes returns the file's bytes, or else the text's.
func (c Content) Bytes() ([]byte, error) {
	if !c.IsFile() {
		return []byte(c), nil
	}
	f, err := os.Open(string(c))
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; upload it with libvirt_volume", c, MaxSize>>20)
	}
	return data, err
}

// CheckIgnition requires a JSON object. Its errors never quote the data.
func CheckIgnition(data []byte) error {
	var object map[string]json.RawMessage
	err := json.Unmarshal(data, &object)
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return fmt.Errorf("it is not JSON (line %d). JSON has no comments or trailing commas, and Butane YAML must go through butane first", line)
	}
	if err != nil || object == nil {
		return errors.New("it is JSON, but not an object such as {\"ignition\": {\"version\": \"3.4.0\"}}")
	}
	return nil
}
