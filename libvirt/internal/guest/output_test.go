package guest

import (
	"bytes"
	"image/color"
	"image/png"
	"testing"
)

func TestGuestOutputCannotControlTheTerminal(t *testing.T) {
	if got := Printable("\x1b[2J\x1b[1;31mred\x1b[0m\r\n\x1bc\aü\u009b"); got != "red\nü" {
		t.Errorf("got %q", got)
	}
}

func TestScreenshotBecomesPNG(t *testing.T) {
	// The first pixel's bytes look like white space, which the header's parser must leave alone.
	converted, err := asPNG([]byte("P6\n2 1\n255\n \n\t\x01\x02\x03"))
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(converted))
	if err != nil || picture.At(0, 0) != (color.RGBA{' ', '\n', '\t', 255}) || picture.At(1, 0) != (color.RGBA{1, 2, 3, 255}) {
		t.Errorf("got %v, %v", picture, err)
	}
	for _, broken := range []string{"", "P6\n2 1\n255\nab", "P6\n-1 -1\n255\nabc", "P6\n99999999999 99999999999\n255\n"} {
		if _, err := asPNG([]byte(broken)); err == nil {
			t.Errorf("%q was accepted", broken)
		}
	}
}
