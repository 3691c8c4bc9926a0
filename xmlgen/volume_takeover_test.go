package xmlgen

import (
	"reflect"
	"testing"
)

func TestTakeoverSurvivesItsSecret(t *testing.T) {
	want := Takeover{Key: `/pool/<a> & "b"`, Holder: "h", Saved: true}
	text, err := want.XML()
	if err != nil {
		t.Fatal(err)
	}
	got, err := ReadTakeover(text)
	if got.XMLName = want.XMLName; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)", got, err)
	}
}

// Terraform refreshes the objects of one volume in any order.
func TestWhoMayDeleteAfterATakeover(t *testing.T) {
	for name, c := range map[string]struct {
		refreshed    []string
		oldMayDelete bool
	}{
		"the same apply":               {nil, false},
		"the holder first":             {[]string{"new", "old"}, false},
		"the holder last":              {[]string{"old", "new"}, false},
		"a later plan that is cut off": {[]string{"old", "new", "old"}, false},
		"the holder was never saved":   {[]string{"old"}, true},
	} {
		record := Takeover{Holder: "new"}
		for _, id := range c.refreshed {
			record = record.Seen(id)
		}
		if record.Supersedes("old") == c.oldMayDelete || record.Supersedes("new") {
			t.Errorf("%s: %+v", name, record)
		}
	}
	if (Takeover{}).Seen("").Supersedes("") {
		t.Error("a volume without a record cannot be deleted")
	}
}
