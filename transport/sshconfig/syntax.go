package sshconfig

import (
	"errors"
	"os"
	"strings"

	"terraform-provider-libvirt/transport/bom"
)

// ReadText reads a file however an editor saved it: with a byte order mark, as UTF-16, or with any line ends.
func ReadText(file string) (string, error) {
	data, err := os.ReadFile(file)
	// A newline that another tool added to UTF-16 is half a character, and must not spoil the last line.
	text := strings.TrimSuffix(bom.Strip(string(data)), "\ufffd")
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

// splitLine returns a line's keyword, in lower case, and the rest. A comment has no keyword.
func splitLine(line string) (keyword, rest string) {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") {
		return "", ""
	}
	end := strings.IndexAny(line+" ", " \t=")
	rest = strings.TrimPrefix(strings.TrimSpace(line[end:]), "=")
	return strings.ToLower(strings.Trim(line[:end], `"`)), strings.TrimSpace(rest)
}

// splitWords reads quotes, backslashes and a trailing comment as ssh does.
func splitWords(text string) ([]string, error) {
	var words []string
	for {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			return words, nil
		}
		var (
			word  []byte
			quote byte
		)
		for ; text != "" && (quote != 0 || text[0] != ' ' && text[0] != '\t'); text = text[1:] {
			switch c := text[0]; {
			case c == '\\' && len(text) > 1 && (strings.IndexByte(`'"\`, text[1]) >= 0 || quote == 0 && text[1] == ' '):
				text = text[1:]
				word = append(word, text[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				word = append(word, c)
			}
		}
		if quote != 0 {
			return nil, errors.New("a quote is not closed")
		}
		words = append(words, string(word))
	}
}

// Matches reports whether a pattern matches the name, and none that starts with ! does. The wildcards are * and ?.
func Matches(patterns []string, name string) (matched bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if wildcardMatch(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func wildcardMatch(pattern, name string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
