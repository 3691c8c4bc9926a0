package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxIncludeDepth = 16

var (
	// firstWins lists the keywords whose first value counts. Keywords in neither list are ignored.
	firstWins = []string{
		"hostname", "user", "port", "identitiesonly", "identityagent", "hostkeyalias", "hostkeyalgorithms", "userknownhostsfile",
		"globalknownhostsfile", "stricthostkeychecking", "connecttimeout", "controlpath", "proxyjump",
	}
	accumulating = []string{"identityfile", "certificatefile"}
)

// A setting is a keyword's value, and the file and line that gave it.
type setting struct {
	words []string
	place string
}

// A reader collects the settings that apply to one host.
type reader struct {
	local    Local
	alias    string
	settings map[string]setting
}

func (r *reader) word(keyword string) string {
	if words := r.settings[keyword].words; len(words) > 0 {
		return words[0]
	}
	return ""
}

func (r *reader) user() string { return cmp.Or(r.word("user"), r.local.User) }

func (r *reader) hostName() string {
	name := strings.NewReplacer("%%", "%", "%h", r.alias).Replace(cmp.Or(r.word("hostname"), "%h"))
	if strings.Contains(name, ":") {
		return name // The zone of an IPv6 address keeps its case.
	}
	return strings.ToLower(name)
}

// readFile applies a file, if it exists. A relative Include starts at base.
func (r *reader) readFile(file, base string, depth int) error {
	text, err := ReadText(file)
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	return r.readText(text, file, base, depth)
}

func (r *reader) readText(text, file, base string, depth int) error {
	active := true
	for i, line := range strings.Split(text, "\n") {
		keyword, rest := splitLine(line)
		place := fmt.Sprintf("%s line %d", file, i+1)
		words, err := splitWords(rest)
		switch {
		case keyword == "host" && err == nil:
			active = Matches(words, r.alias)
		case keyword == "match" && err == nil:
			active = r.matches(words)
		case keyword == "host" || keyword == "match":
		case !active:
			continue
		case keyword == "proxycommand":
			r.set(keyword, setting{[]string{rest}, place})
			continue
		case keyword != "include" && !slices.Contains(firstWins, keyword) && !slices.Contains(accumulating, keyword):
			continue
		case err != nil:
		case len(words) == 0:
			err = errors.New("the value is missing")
		case keyword == "include":
			if err := r.include(words, base, depth, place); err != nil {
				return err
			}
		default:
			r.set(keyword, setting{words, place})
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", place, keyword, err)
		}
	}
	return nil
}

func (r *reader) set(keyword string, value setting) {
	old, isSet := r.settings[keyword]
	switch {
	case slices.Contains(accumulating, keyword):
		if !slices.Contains(old.words, value.words[0]) {
			r.settings[keyword] = setting{append(old.words, value.words[0]), value.place}
		}
	case keyword == "proxyjump" && r.word("proxycommand") != "", keyword == "proxycommand" && unlessNone(r.word("proxyjump")) != "":
		// Whichever of the two comes first shuts out the other.
	case !isSet:
		r.settings[keyword] = value
	}
}

func (r *reader) include(patterns []string, base string, depth int, place string) error {
	if depth == maxIncludeDepth {
		return fmt.Errorf("%s: Include is nested too deeply; does a file include itself?", place)
	}
	for _, pattern := range patterns {
		if pattern = r.local.expandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(base, pattern)
		}
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			hidden := strings.HasPrefix(filepath.Base(file), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
			if info, err := os.Stat(file); hidden || err == nil && info.IsDir() {
				continue
			}
			if err := r.readFile(file, base, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// matches judges the criteria of a Match line. One that it does not know, such as exec, skips the block.
func (r *reader) matches(words []string) bool {
	subjects := map[string]string{"host": r.hostName(), "originalhost": strings.ToLower(r.alias), "user": r.user(), "localuser": r.local.User}
	for len(words) > 0 {
		criterion, patterns, _ := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		holds := true
		if criterion != "all" {
			for patterns == "" && len(words) > 0 {
				patterns, words = strings.TrimPrefix(words[0], "="), words[1:]
			}
			subject, known := subjects[criterion]
			if !known {
				return false
			}
			if strings.HasSuffix(criterion, "host") {
				patterns = strings.ToLower(patterns)
			}
			holds = Matches(strings.Split(patterns, ","), subject)
		}
		if holds == negated {
			return false
		}
	}
	return true
}
