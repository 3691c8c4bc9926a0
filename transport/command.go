package transport

import (
	"bytes"
	"context"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// commandRoute reaches a daemon through the standard input and output of the user's program.
type commandRoute struct{ uri *uri }

func (r commandRoute) dial(context.Context) (net.Conn, error) {
	program := r.uri.parameters["command"]
	return startCommand([]string{program}, new(stderrTail), func(status int, said string) error {
		return Errorf(HopConnect, "%s exited with status %d: %s", program, status, said)
	})
}

// exitTime is how long a program gets to exit, and its children to let go of its standard error.
const exitTime = time.Second

// startCommand runs a program as a connection. If the program fails, explain gives the error that reads return.
func startCommand(words []string, stderr *stderrTail, explain func(status int, said string) error) (net.Conn, error) {
	running, kill := context.WithCancel(context.Background())
	command := exec.CommandContext(running, words[0], words[1:]...)
	command.Stderr, command.WaitDelay = stderr, exitTime
	p := &process{command: command, kill: kill}
	var err error
	if p.WriteCloser, err = command.StdinPipe(); err == nil {
		if p.stdout, err = command.StdoutPipe(); err == nil {
			// Ctrl-C reaches the whole process group, and the provider still needs the connection to end its streams.
			err = startUninterruptible(command)
		}
	}
	if err != nil {
		kill()
		return nil, Errorf(HopConfiguration, "running %s: %v", words[0], rootCause(err))
	}
	return newBridge(p, func() error {
		time.AfterFunc(exitTime, kill)
		_ = command.Wait()
		if command.ProcessState.Success() {
			return nil
		}
		return explain(command.ProcessState.ExitCode(), stderr.String())
	}), nil
}

type process struct {
	io.WriteCloser
	command *exec.Cmd
	stdout  io.ReadCloser
	heard   atomic.Bool
	kill    func()
}

func (p *process) Read(data []byte) (int, error) {
	defer p.heard.Store(true)
	return p.stdout.Read(data)
}

func (p *process) Close() error {
	if !p.heard.Load() {
		// It may be asking for a password, and must give the terminal back.
		_ = p.command.Process.Signal(syscall.SIGTERM)
	}
	time.AfterFunc(exitTime, p.kill)
	_ = p.stdout.Close()
	return p.WriteCloser.Close()
}

const (
	maxStderrLines      = 16
	maxStderrLineLength = 1024
)

// stderrTail keeps the last lines of a program's standard error.
type stderrTail struct {
	// skip sees each line, and keeps it out by returning true.
	skip func(line string) bool

	mu      sync.Mutex
	lines   []string
	partial []byte
}

func (c *stderrTail) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for piece := range bytes.Lines(data) {
		c.partial = append(c.partial, piece[:min(len(piece), maxStderrLineLength-len(c.partial))]...)
		if !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		line := strings.TrimSpace(string(c.partial))
		c.partial = nil
		if line != "" && (c.skip == nil || !c.skip(line)) {
			c.lines = append(c.lines[max(0, len(c.lines)+1-maxStderrLines):], line)
		}
	}
	return len(data), nil
}

func (c *stderrTail) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := strings.TrimSpace(strings.Join(append(slices.Clone(c.lines), string(c.partial)), "\n"))
	if text == "" {
		return "it printed nothing"
	}
	return text
}
