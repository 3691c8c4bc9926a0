package transport

import (
	"os"
	"regexp"
	"strings"
)

var (
	aliasName   = regexp.MustCompile(`^[\w-]+$`)
	confComment = regexp.MustCompile(`(?m)^((?:[^#"'\n]|"[^"\n]*"|'[^'\n]*')*)#.*$`)
	aliasList   = regexp.MustCompile(`\buri_aliases\s*=\s*\[((?:[^\]"']|"[^"]*"|'[^']*')*)\]`)
	confString  = regexp.MustCompile(`"[^"]*"|'[^']*'`)
)

// expandAlias returns the URI that libvirt.conf gives a name, and any other text unchanged.
func expandAlias(text, libvirtConf string) string {
	if !aliasName.MatchString(text) {
		return text
	}
	conf, err := os.ReadFile(libvirtConf)
	if err != nil {
		return text
	}
	return lookUpAlias(text, string(conf))
}

func lookUpAlias(name, conf string) string {
	if list := aliasList.FindStringSubmatch(confComment.ReplaceAllString(conf, "$1")); list != nil {
		for _, quoted := range confString.FindAllString(list[1], -1) {
			if uri, found := strings.CutPrefix(quoted[1:len(quoted)-1], name+"="); found {
				return uri
			}
		}
	}
	return name
}
