package xmltree

import (
	"slices"
	"testing"
)

func mustParse(t *testing.T, text string) *Node {
	t.Helper()
	root, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func inRoot(t *testing.T, content string) *Node {
	t.Helper()
	return mustParse(t, "<r>"+content+"</r>")
}

func TestParseNeedsAnElement(t *testing.T) {
	for _, text := range []string{"", "text", "<!-- -->", "<a>", "<a></b>"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestReadingPaths(t *testing.T) {
	root := inRoot(t, "\n  "+`<a k="1"> x <b k="2"/></a><a k="3"/>`)
	for path, want := range map[string]string{"": "", "a": " x ", "a/@k": "1", "a/b/@k": "2", "a/@none": "", "none/b/@k": "", "none": ""} {
		if got := root.Value(path); got != want {
			t.Errorf("%q reads as %q, want %q", path, got, want)
		}
	}
	if got := root.Values("a", "@k"); !slices.Equal(got, []string{"1", "3"}) {
		t.Errorf("the values are %q", got)
	}
	if missing := root.At("none"); missing.Has("b") || missing.ChildrenNamed("b") != nil || missing.Value("@k") != "" {
		t.Error("a missing element has content")
	}
}

func TestEdits(t *testing.T) {
	other := inRoot(t, `<a k="9"><c/></a><d><e f="1"/></d>`)
	for want, edit := range map[string]func(*Node){
		`<a k="1"><b/></a><a/><x><y z="2"/></x>`: func(n *Node) { n.Set("x/y/@z", "2") },
		`<a k="1"><b>t</b></a><a/>`:              func(n *Node) { n.Set("a/b", "t") },
		`<a/><a/>`:                               func(n *Node) { n.Remove("a/@k", "a/b", "none", "none/@k") },
		``:                                       func(n *Node) { n.RemoveAll("none", "a") },
		`<a k="1"><b/></a><a/>`:                  func(n *Node) { n.Without("a") },
		`<a k="9"/><a/><d><e f="1"/></d>`:        func(n *Node) { n.CopyFrom(other, "a/@k", "a/b", "d/e", "none/@k") },
		`<a k="1"><b/></a>`:                      func(n *Node) { n.Children()[1].DetachIfEmpty(); n.At("a").DetachIfEmpty() },
		`<a k="1"><b/></a><a k="2"/><a/>`:        func(n *Node) { n.At("a").AddAfter(mustParse(t, `<a k="2"/>`)) },
		`<a k="0"/><a k="1"><b/></a><a/>`:        func(n *Node) { n.AddFirst(mustParse(t, `<a k="0"/>`)) },
	} {
		root := inRoot(t, `<a k="1"><b/></a><a/>`)
		if edit(root); !root.Same(inRoot(t, want)) {
			t.Errorf("got %s, want %s", root.XML(), want)
		}
	}
}

func TestCopyTakesTheNamespacesThatItUses(t *testing.T) {
	root := mustParse(t, `<r xmlns:p="urn:p" xmlns:q="urn:q"><a><p:b/></a></r>`)
	if got, want := root.At("a").XML(), `<a xmlns:p="urn:p"><p:b/></a>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestComparisons(t *testing.T) {
	for _, c := range []struct {
		part, whole  string
		same, within bool
	}{
		{`<a x="1" y="2"/><b/>`, "\n <b/>\n <a y='2' x='1'/>", true, true},
		{`<p:a xmlns:p="urn:x"/>`, `<a xmlns="urn:x"/>`, true, true},
		{`<a xmlns="urn:x"/>`, `<a/>`, false, false},
		{`<a>1</a><a>2</a>`, `<a>2</a><a>1</a>`, false, true},
		{`<a/>`, `<a x="1">text</a><b/>`, false, true},
		{`<a x="1"/>`, `<a x="2"/>`, false, false},
		{`<a/><a/>`, `<a/>`, false, false},
		{`<a><b/></a><c/>`, `<a><b/><c/></a>`, false, false},
	} {
		part, whole := inRoot(t, c.part), inRoot(t, c.whole)
		if same, within := part.Same(whole), part.Within(whole); same != c.same || within != c.within {
			t.Errorf("%s and %s: same %v, within %v", c.part, c.whole, same, within)
		}
	}
}
