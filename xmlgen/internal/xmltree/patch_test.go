package xmltree

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func at(path string) []func(*Node) string {
	return []func(*Node) string{func(n *Node) string { return n.Value(path) }}
}

// shelf is a dialect whose store writes attributes in lower case.
var shelf = Dialect{
	RuleFor: func(n *Node) Rule {
		return map[string]Rule{
			"book":   {Repeats: true, Keys: at("@id"), WeakKeys: at("@place"), Dependencies: []Dependency{{On: []string{"@format"}, Paths: []string{"size"}}}},
			"label":  {Repeats: true},
			"owned":  {Sequence: OwnedSequence},
			"shared": {Sequence: SharedSequence},
		}[n.Tag]
	},
	WithinRespelt: func(part, whole *Node) bool { return strings.EqualFold(part.Canonical(), whole.Canonical()) },
	AfterValues:   func(_, _, _ *Node) {},
}

func TestPatch(t *testing.T) {
	for name, c := range map[string]struct{ stored, before, after, want string }{
		"unknown parts stay": {
			`<future x="1"/><count exact="yes">1</count>`, `<count>1</count>`, `<count>2</count>`,
			`<future x="1"/><count exact="yes">2</count>`,
		},
		"a hand edit stays where the renderings agree": {
			`<lamp colour="red" watts="5"/>`, `<lamp colour="blue" watts="5"/>`, `<lamp colour="blue" watts="9"/>`,
			`<lamp colour="red" watts="9"/>`,
		},
		"an attribute goes":   {`<lamp a="1" b="2"/>`, `<lamp a="1"/>`, `<lamp/>`, `<lamp b="2"/>`},
		"a default gives way": {`<lamp watts="5" plug="1"/>`, ``, `<lamp watts="9"/>`, `<lamp watts="9" plug="1"/>`},
		"keys beat positions": {
			`<book id="a" worn="1"/><book id="b" worn="2"/>`, `<book id="a"/><book id="b"/>`, `<book id="b" lent="yes"/>`,
			`<book id="b" worn="2" lent="yes"/>`,
		},
		"a weak key follows an edit": {
			`<book id="a" place="1" worn="1"/>`, `<book id="a" place="1"/>`, `<book id="b" place="1"/>`,
			`<book id="b" place="1" worn="1"/>`,
		},
		"a weak key claims nothing for a new element": {
			`<book id="a" place="1"/>`, ``, `<book id="b" place="1"/>`, `<book id="a" place="1"/><book id="b" place="1"/>`,
		},
		"an edit brings back what was removed by hand": {``, `<book id="a"/>`, `<book id="a" lent="yes"/>`, `<book id="a" lent="yes"/>`},
		"what was derived goes with its cause": {
			`<book id="a" format="A4"><size>297</size></book>`, `<book id="a" format="A4"/>`, `<book id="a" format="A5"/>`,
			`<book id="a" format="A5"/>`,
		},
		"another spelling is recognised": {`<label text="x"/><label text="y"/>`, `<label text="Y"/>`, ``, `<label text="x"/>`},
		"an owned sequence is rewritten": {
			`<owned>a</owned><owned>hand</owned><owned>b</owned>`, `<owned>a</owned><owned>b</owned>`, `<owned>b</owned><owned>a</owned>`,
			`<owned>b</owned><owned>a</owned>`,
		},
		"a shared sequence keeps foreign items": {
			`<shared>a</shared><shared>hand</shared>`, `<shared>a</shared>`, `<shared>b</shared>`, `<shared>hand</shared><shared>b</shared>`,
		},
		"prefixes do not matter": {
			`<p:lamp xmlns:p="urn:x" a="1" b="1"/>`, `<lamp xmlns="urn:x" a="1"/>`, `<q:lamp xmlns:q="urn:x" a="2"/>`,
			`<lamp xmlns="urn:x" a="2" b="1"/>`,
		},
		"text stays text": {``, ``, `<title a="x&#10;y">&lt;&amp;&#13;</title>`, `<title a="x&#10;y">&lt;&amp;&#13;</title>`},
	} {
		t.Run(name, func(t *testing.T) {
			stored := inRoot(t, c.stored)
			// An interrupted update is repeated on its own result.
			for range 2 {
				shelf.Patch(stored, inRoot(t, c.before), inRoot(t, c.after))
				if stored = mustParse(t, stored.XML()); !stored.Same(inRoot(t, c.want)) {
					t.Fatalf("got %s, want %s", stored.XML(), c.want)
				}
			}
		})
	}
}

func TestPatchTurnsBeforeIntoAfter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	document := func() *Node {
		text := fmt.Sprintf(`<count exact="%d">%d</count>`, random.IntN(2), random.IntN(2))
		for _, id := range random.Perm(4)[:random.IntN(5)] {
			text += fmt.Sprintf(`<book id="%d"><cover colour="%d"/></book><owned>%[1]d</owned>`, id, random.IntN(2))
		}
		return inRoot(t, text)
	}
	for range 300 {
		before, after := document(), document()
		got := before.Copy()
		shelf.Patch(got, before, after)
		if !got.Within(after) || !after.Within(got) {
			t.Fatalf("%s\npatched to\n%s\ngave\n%s", before.XML(), after.XML(), got.XML())
		}
	}
}
