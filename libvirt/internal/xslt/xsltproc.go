package xslt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	readsNothing    = "a stylesheet may read no file and no URL"
	xsltprocTimeout = 30 * time.Second
	maxComplaint    = 600
)

// An external is a stylesheet that xsltproc has to run.
type external struct {
	// text is written from our own parse, so xsltproc sees exactly what confine saw.
	text string
	// reason names the construct that is not built in.
	reason   error
	compiles func() error
}

func newExternal(root *node, reason error) (processor, error) {
	var line int
	if err := catch(func() {
		root.walk(func(n *node) {
			line = n.line
			confine(n)
		})
	}); err != nil {
		return nil, atLine(line, err)
	}
	e := &external{text: serialize(root), reason: reason}
	e.compiles = sync.OnceValue(e.tryCompiling)
	return e, nil
}

var (
	ownDocument  = regexp.MustCompile(`document\s*\(\s*(''|"")\s*\)`)
	documentCall = regexp.MustCompile(`document\s*\(`)
	// evaluators are the extensions that run text as XPath, which could call document() unseen.
	evaluators = []string{"http://exslt.org/dynamic", "http://icl.com/saxon"}
)

// confine refuses every way to read a file, because xsltproc has no option that does.
func confine(n *node) {
	if n.isXSL("include") || n.isXSL("import") {
		failf("%s is refused, because %s; join the parts with templatefile()", n.name, readsNothing)
	}
	for _, attribute := range n.attributes {
		if len(documentCall.FindAllString(attribute.value, -1)) > len(ownDocument.FindAllString(attribute.value, -1)) {
			failf("document() is refused, because %s; put the data in with templatefile()", readsNothing)
		}
	}
	if n.findAttribute(expandedName{xmlSpace, "base"}) != nil {
		failf("xml:base is refused, because it turns document('') into another file, and %s", readsNothing)
	}
	for _, b := range n.bindings {
		if slices.Contains(evaluators, b.space) {
			failf("the extension %s is refused, because it can evaluate document(), and %s", b.space, readsNothing)
		}
	}
	// xsltproc follows <?xml-stylesheet?>.
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.kind == instructionNode })
	if n.isXSL("output") {
		n.setAttribute(plainName("encoding"), "UTF-8")
	}
}

func (e *external) check() error {
	if _, err := e.program(); err != nil {
		return err
	}
	return e.compiles()
}

func (e *external) program() (string, error) {
	path, err := exec.LookPath("xsltproc")
	if err != nil {
		return "", fmt.Errorf("%w, and xsltproc is not on PATH; install xsltproc where Terraform runs, or do without it", e.reason)
	}
	return path, nil
}

// tryCompiling runs the stylesheet on an empty document, and heeds only errors in the stylesheet itself.
func (e *external) tryCompiling() error {
	const unparsable, invalid = 4, 5
	_, err := e.execute(context.Background(), "<empty/>")
	if exit := new(exec.ExitError); errors.As(err, &exit) && (exit.ExitCode() == unparsable || exit.ExitCode() == invalid) {
		return err
	}
	return nil
}

func (e *external) transform(ctx context.Context, source *node) (*node, error) {
	output, err := e.execute(ctx, serialize(source))
	if err != nil {
		return nil, err
	}
	result, err := parseXML(output)
	if err != nil {
		return nil, fmt.Errorf("the stylesheet's output is not well-formed XML: %w", err)
	}
	return result, nil
}

func (e *external) execute(ctx context.Context, document string) (string, error) {
	program, err := e.program()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "terraform-provider-libvirt-xslt")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(filepath.Join(dir, "stylesheet"), []byte(e.text), 0o600); err != nil {
		return "", err
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, xsltprocTimeout, fmt.Errorf("it passed the limit of %s", xsltprocTimeout))
	defer cancel()
	stdout, stderr := &cappedBuffer{stop: stop}, &cappedBuffer{stop: stop}
	command := exec.CommandContext(ctx, program,
		"--nonet", "--nowrite", "--nomkdir", "--novalid", "--maxdepth", strconv.Itoa(maxDepth), "stylesheet", "-")
	command.Dir, command.Env = dir, append(os.Environ(), "XML_CATALOG_FILES=")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(document), stdout, stderr
	switch err := command.Run(); {
	case ctx.Err() != nil:
		return "", fmt.Errorf("running the stylesheet with xsltproc: %w", context.Cause(ctx))
	case err != nil:
		return "", fmt.Errorf("xsltproc rejected the stylesheet (%w): %.*s", err, maxComplaint, bytes.TrimSpace(stderr.data))
	}
	return string(stdout.data), nil
}

// A cappedBuffer stops the program that fills it past maxOutput.
type cappedBuffer struct {
	data []byte
	stop context.CancelCauseFunc
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxOutput {
		b.stop(errOutputLimit)
		return 0, errOutputLimit
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
