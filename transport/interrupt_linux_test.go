package transport

import (
	"bufio"
	"errors"
	"fmt"
	"syscall"
	"testing"
)

func TestProgramOutlivesCtrlCAndAHangUp(t *testing.T) {
	conn, err := startCommand(shellCommand(`sh -c 'echo $$; exec cat'`),
		new(stderrTail), func(_ int, said string) error { return fmt.Errorf("it exited: %s", said) })
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var pid int
	replies := bufio.NewReader(conn)
	if _, err := fmt.Fscanln(replies, &pid); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(syscall.Kill(pid, syscall.SIGINT), syscall.Kill(pid, syscall.SIGHUP)); err != nil {
		t.Fatal(err)
	}
	_, _ = fmt.Fprintln(conn, "alive")
	if reply, err := replies.ReadString('\n'); reply != "alive\n" {
		t.Errorf("it said %q: %v", reply, err)
	}
}
