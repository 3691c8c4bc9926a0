package wait

import "testing"

func TestCloudInitOutcome(t *testing.T) {
	for content, want := range map[string][2]bool{
		`{"v1":{"errors":[]}}`: {true, false}, `{"v1":{"errors":["x"]}}`: {true, true}, `{"v1":{"err`: {false, false}, ``: {false, false},
	} {
		if finished, err := cloudInitOutcome([]byte(content)); finished != want[0] || (err != nil) != want[1] {
			t.Errorf("%s: got %v, %v", content, finished, err)
		}
	}
}
