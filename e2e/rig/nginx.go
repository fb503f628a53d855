package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/roskva/roskva/internal/devcluster/ports"
	"github.com/roskva/roskva/internal/devcluster/proc"
)

// WebSocketDirectives are what nginx's manual has a location say to pass WebSockets on.
const WebSocketDirectives = `proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";`

// nginxConfig leaves all that concerns proxying at nginx's defaults.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
	server { listen %s; location / { proxy_pass http://%s; %s } }
}`

// Nginx runs nginx in front of upstream (host:port) until the test ends, and returns its URL. directives are added
// to its one location.
func Nginx(t testing.TB, upstream, directives string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program, err := exec.LookPath("nginx")
	if err != nil {
		t.Fatalf("this test needs nginx on PATH; `make check` installs it, as does `apt install nginx-light`: %v", err)
	}
	var pool ports.Pool
	t.Cleanup(pool.Release)
	port, err := pool.Reserve("127.0.0.1")
	must(err)
	dir, addr := t.TempDir(), ports.Address("127.0.0.1", port)
	config := filepath.Join(dir, "nginx.conf")
	must(os.WriteFile(config, fmt.Appendf(nil, nginxConfig, addr, upstream, directives), 0o600))
	nginx, err := proc.Start(proc.Spec{
		Name: "nginx", Path: program, Args: []string{"-p", dir, "-c", config, "-e", "stderr"}, Log: filepath.Join(dir, "nginx.log"),
	})
	must(err)
	t.Cleanup(func() { must(nginx.Kill()) })
	must(nginx.Await(t.Context(), func(context.Context) error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return "http://" + addr
}
