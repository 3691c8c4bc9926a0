package xmlgen

import (
	"strconv"
	"strings"

	"terraform-provider-libvirt/xmlgen/internal/pair"
	"terraform-provider-libvirt/xmlgen/internal/xmltree"
)

type node = xmltree.Node

func parseTree(text string) (*node, error) { return xmltree.Parse(text) }

func parseTrees(texts ...string) ([]*node, error) {
	trees := make([]*node, len(texts))
	for i, text := range texts {
		var err error
		if trees[i], err = parseTree(text); err != nil {
			return nil, err
		}
	}
	return trees, nil
}

// partnerIn returns the candidate that has the element's key, or nil if there is none or the key is empty.
func partnerIn(candidates []*node, n *node, key func(*node) string) *node {
	return firstOf(candidates, func(candidate *node) bool { return pair.ByKey(key)(n, candidate) })
}

// numberAt reads a decimal or hexadecimal number, or 0.
func numberAt(n *node, path string) int {
	text, base := strings.TrimSpace(n.Value(path)), 10
	if digits, hex := strings.CutPrefix(text, "0x"); hex {
		text, base = digits, 16
	}
	number, _ := strconv.ParseInt(text, base, 64)
	return int(number)
}
