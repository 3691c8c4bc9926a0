package guest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"

	"github.com/digitalocean/go-libvirt"
)

// Screenshot saves the guest's screen as a PNG file on this machine, and returns its path.
func (g Guest) Screenshot(ctx context.Context) (string, error) {
	var shot bytes.Buffer
	// go-libvirt fails to decode the reply after it has delivered the image.
	err := g.Host.Stream(ctx, func(l *libvirt.Libvirt) error {
		if _, err := l.DomainScreenshot(g.Handle, &shot, 0, 0); shot.Len() == 0 {
			return errors.Join(errors.New("no image"), err)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	content, err := asPNG(shot.Bytes())
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "libvirt-"+g.ID()+"-*.png")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// asPNG converts the PPM that older QEMUs give.
func asPNG(shot []byte) ([]byte, error) {
	if bytes.HasPrefix(shot, []byte("\x89PNG")) {
		return shot, nil
	}
	const longestSide = 1 << 14
	var width, height int
	reader := bytes.NewReader(shot)
	_, err := fmt.Fscanf(reader, "P6\n%d %d\n255\n", &width, &height)
	if err != nil || min(width, height) < 1 || max(width, height) > longestSide || reader.Len() < 3*width*height {
		return nil, errors.New("the screenshot is neither PNG nor PPM")
	}
	pixels := shot[len(shot)-reader.Len():]
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		copy(picture.Pix[4*i:], pixels[3*i:3*i+3])
		picture.Pix[4*i+3] = 0xff
	}
	var encoded bytes.Buffer
	err = png.Encode(&encoded, picture)
	return encoded.Bytes(), err
}
