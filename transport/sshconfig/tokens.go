package sshconfig

import (
	"cmp"
	"crypto/sha1" // %C is defined so, and only names files.
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// tokens holds the values of ssh's % sequences.
type tokens map[string]string

var (
	tokenOnly       = regexp.MustCompile(`%.?`)
	tokenOrVariable = regexp.MustCompile(`%.?|\$\{\w+\}`)
	plainWord       = regexp.MustCompile(`^[\pL\pN_.:@%+=,/][\pL\pN_.:@%+=,/-]*$`)
)

func (l Local) tokens(h *Host) tokens {
	machine, _ := os.Hostname()
	short, _, _ := strings.Cut(machine, ".")
	return tokens{
		"%%": "%", "%h": h.HostName, "%n": h.Alias, "%p": h.Port, "%r": h.User, "%j": h.ProxyJump, "%k": cmp.Or(h.HostKeyAlias, h.Alias),
		"%d": l.Home, "%u": l.User, "%i": strconv.Itoa(os.Getuid()), "%l": machine, "%L": short,
		"%C": fmt.Sprintf("%x", sha1.Sum([]byte(machine+h.HostName+h.Port+h.User))),
	}
}

func (t tokens) path(text string) (string, error) {
	return t.expand(tokenOrVariable, text, func(string) bool { return true })
}

// command refuses a value that the shell would act on. Quoting it could clash with the command's own quotes.
func (t tokens) command(text string) (string, error) {
	return t.expand(tokenOnly, text, plainWord.MatchString)
}

func (t tokens) expand(syntax *regexp.Regexp, text string, safe func(string) bool) (_ string, err error) {
	expanded := syntax.ReplaceAllStringFunc(text, func(token string) string {
		if strings.HasPrefix(token, "$") {
			return os.Getenv(strings.Trim(token, "${}"))
		}
		value, known := t[token]
		if !known {
			err = fmt.Errorf("%q is not a token; write a percent sign as %%%%", token)
		} else if !safe(value) {
			err = fmt.Errorf("%s is %q, which a shell would not take as plain text", token, value)
		}
		return value
	})
	return expanded, err
}

func (l Local) expandHome(path string) string {
	rest, found := strings.CutPrefix(filepath.ToSlash(path), "~")
	if !found {
		return path
	}
	name, rest, _ := strings.Cut(rest, "/")
	if name == "" {
		return filepath.Join(l.Home, rest)
	}
	if account, err := user.Lookup(name); err == nil {
		return filepath.Join(account.HomeDir, rest)
	}
	return path
}
