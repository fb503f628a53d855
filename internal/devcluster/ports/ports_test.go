package ports

import "testing"

func TestPoolsNeverShareAPort(t *testing.T) {
	var pools [2]Pool
	first, last := ephemeral()
	taken := map[int]bool{}
	for i := range 200 {
		port, err := pools[i%2].Reserve("127.0.0.1")
		if err != nil {
			t.Fatal(err)
		}
		if taken[port] || (port >= first && port <= last) || CheckTCP(Address("127.0.0.1", port)) != nil {
			t.Errorf("port %d is taken, or within %d to %d", port, first, last)
		}
		if CheckTCP(Address("127.0.0.1", port+1)) == nil {
			t.Errorf("port %d has no guard", port)
		}
		taken[port] = true
	}
	pools[0].Release()
	pools[1].Release()
}
