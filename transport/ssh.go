package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/singleflight"
)

// sshRoute reaches a daemon through channels of one SSH connection.
type sshRoute struct {
	uri        *uri
	login      sshLogin
	handshakes singleflight.Group
	// opening admits one request for a session at a time, so that a refusal has a certain meaning.
	opening chan struct{}

	mu sync.Mutex
	// clients has more than one entry only when sshd's MaxSessions is used up.
	clients []*sshClient
	// sockets lists the remote sockets, the last one that worked first.
	sockets []string
}

func (r *sshRoute) dial(ctx context.Context) (net.Conn, error) {
	client, err := r.client(ctx, 0)
	if err != nil {
		return nil, err
	}
	var tried string
	if r.uri.forwards() {
		conn, err := r.forward(ctx, client)
		if err == nil {
			client.emptyCommand.Do(func() { go r.runEmptyCommand(context.WithoutCancel(ctx)) })
			return conn, nil
		}
		// sshd gives one answer whether forwarding is forbidden or the socket is missing. A command finds out which.
		tried = fmt.Sprintf(" (forwarding was tried first: %v)", err)
	}
	return r.run(ctx, r.uri.proxyCommand(), tried)
}

// runEmptyCommand speeds forwarding up. Until it has run a command, sshd holds each small reply back until the last is acknowledged.
func (r *sshRoute) runEmptyCommand(ctx context.Context) {
	if conn, err := r.run(ctx, "true", ""); err == nil {
		_ = conn.Close()
	}
}

func (r *sshRoute) dialTCP(ctx context.Context, address string) (net.Conn, error) {
	client, err := r.client(ctx, 0)
	if err != nil {
		return nil, err
	}
	return client.tunnel(ctx, address)
}

// client returns the nth live connection, and logs in if there are fewer. Callers share a login and its failure.
func (r *sshRoute) client(ctx context.Context, n int) (*sshClient, error) {
	live := func() *sshClient {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.clients = slices.DeleteFunc(r.clients, (*sshClient).closed); n < len(r.clients) {
			return r.clients[n]
		}
		return nil
	}
	if client := live(); client != nil {
		return client, nil
	}
	login := r.handshakes.DoChan("", func() (any, error) {
		if client := live(); client != nil {
			return client, nil
		}
		client, err := r.login.connect(context.WithoutCancel(ctx))
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.clients = append(r.clients, client)
		}
		return client, err
	})
	select {
	case result := <-login:
		client, _ := result.Val.(*sshClient)
		return client, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *sshRoute) forward(ctx context.Context, client *sshClient) (net.Conn, error) {
	sockets, err := r.remoteSockets(ctx)
	if err != nil {
		return nil, err
	}
	var tried []string
	for i, socket := range sockets {
		channel, err := client.DialContext(ctx, "unix", socket)
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sockets = slices.Concat(sockets[i:], sockets[:i])
			return newBridge(channel, client.failure), nil
		}
		tried = append(tried, fmt.Sprintf("%s: %v", socket, err))
	}
	return nil, errors.New(strings.Join(tried, "; "))
}

func (r *sshRoute) remoteSockets(ctx context.Context) ([]string, error) {
	r.mu.Lock()
	sockets := r.sockets
	r.mu.Unlock()
	if sockets != nil {
		return sockets, nil
	}
	if !r.uri.session || r.uri.parameters["socket"] != "" {
		return r.uri.socketsIn(systemSockets), nil
	}

	conn, err := r.run(ctx, viaShell(printSessionDirectory), "")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, r.uri.patience())
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	output, _ := io.ReadAll(io.LimitReader(conn, 1<<20))
	for line := range strings.Lines(string(output)) {
		if directory, found := strings.CutPrefix(line, directoryPrefix); found {
			return r.uri.socketsIn(strings.TrimSpace(directory)), nil
		}
	}
	return nil, errors.New("the user's runtime directory is unknown")
}

// run starts a remote command as a connection. Its failures end with the text in tried.
func (r *sshRoute) run(ctx context.Context, command, tried string) (net.Conn, error) {
	type started struct {
		conn net.Conn
		err  error
	}
	result := make(chan started)
	go func() {
		conn, err := r.start(ctx, command, tried)
		select {
		case result <- started{conn, err}:
		case <-ctx.Done():
			if conn != nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case s := <-result:
		return s.conn, s.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *sshRoute) start(ctx context.Context, command, tried string) (net.Conn, error) {
	client, session, err := r.newSession(ctx, tried)
	if err != nil {
		return nil, err
	}
	var stderr stderrTail
	session.Stderr = &stderr
	// The pipes fail only on a session that has started.
	pipe, _ := session.StdinPipe()
	stdin := &sessionInput{pipe: pipe}
	stdout, _ := session.StdoutPipe()
	if err := session.Start(command); err != nil {
		_ = session.Close()
		return nil, Errorf(HopRemoteSocket, "sshd on %s does not run commands%s", r.uri.host, tried)
	}
	streams := struct {
		io.Reader
		io.Writer
		io.Closer
	}{stdout, stdin, session}
	return newBridge(streams, func() error {
		go stdin.end()
		if exit := new(ssh.ExitError); errors.As(session.Wait(), &exit) {
			return Errorf(HopRemoteSocket, "%s%s", stderr.String(), tried)
		}
		return client.failure()
	}), nil
}

// sessionInput takes turns: x/crypto does not allow ending a session's input during a write.
type sessionInput struct {
	mu   sync.Mutex
	pipe io.WriteCloser
}

func (s *sessionInput) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pipe.Write(data)
}

func (s *sessionInput) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.pipe.Close()
}

// newSession logs in again when MaxSessions is used up. Waiting instead could wait for a session of the same caller.
func (r *sshRoute) newSession(ctx context.Context, tried string) (*sshClient, *ssh.Session, error) {
	select {
	case r.opening <- struct{}{}:
		defer func() { <-r.opening }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	for n := 0; ; n++ {
		client, err := r.client(ctx, n)
		if err != nil {
			return nil, nil, err
		}
		session, err := client.NewSession()
		switch {
		case err == nil:
			client.grantsSessions = true
			return client, session, nil
		case !errors.As(err, new(*ssh.OpenChannelError)):
			return nil, nil, Errorf(HopConnect, "the SSH connection to %s was lost: %v", r.uri.host, err)
		case !client.grantsSessions:
			return nil, nil, Errorf(HopRemoteSocket, "sshd on %s allows no session: %v%s", r.uri.host, err, tried)
		}
	}
}
