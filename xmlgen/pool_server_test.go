package xmlgen

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const someSecret = "6f1c1b4e-3a52-4b0c-9d57-0e5a4f0f6c11"

func TestServerRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hosts := []string{"nas", "10.0.0.5:3300", "fd00::5", "[fd00::5]:2049", "mon-1.example.org:6789"}
	for range 200 {
		random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		pool := Pool{Name: "p", Type: PoolNetFS, Path: "/mnt", Server: Server{Hosts: hosts[:1], Dir: "/" + awkwardStorageName(random)}}
		if random.IntN(2) == 0 {
			pool = Pool{Name: "p", Type: PoolRBD, Server: Server{
				Hosts: hosts[:1+random.IntN(4)], Name: awkwardStorageName(random), Username: awkwardStorageName(random), Secret: someSecret,
			}}
		}
		text, err := pool.XML()
		if err != nil {
			t.Fatal(err)
		}
		if read, err := ReadPool(text); err != nil || !cmp.Equal(*read, pool) {
			t.Fatalf("%v: %s", err, cmp.Diff(read, &pool))
		}
		if pool.Type == PoolRBD {
			disk := &node{Tag: "disk"}
			setCephSource(disk, "p/image", &pool.Server)
			if pool.Server.Name = "p"; !cmp.Equal(cephOf(disk), &pool.Server) {
				t.Fatal(disk.XML())
			}
		}
	}
}

func TestOnlyATrialIsImpatient(t *testing.T) {
	for poolType, word := range map[string]string{PoolNetFS: "soft", PoolRBD: "client_mount_timeout"} {
		for _, trial := range []bool{false, true} {
			text, err := Pool{Name: "p", Type: poolType, Server: Server{Hosts: []string{"[fd00::5]:7"}}, Trial: trial}.XML()
			if err != nil || strings.Contains(text, word) != trial || strings.Contains(text, `"[fd00::5]"`) != (poolType == PoolNetFS) ||
				strings.Contains(text, "port=7") != (poolType == PoolNetFS) {
				t.Errorf("%v: %s", err, text)
			}
		}
	}
}

func TestFreeSpaceBelowZeroIsNone(t *testing.T) {
	pool, err := ReadPool(`<pool type="rbd"><name>p</name><capacity>9</capacity><available>18446744073709551000</available></pool>`)
	if err != nil || pool.Capacity != 9 || pool.Available != 0 {
		t.Fatalf("got %+v, %v", pool, err)
	}
}

func FuzzSplitHost(f *testing.F) {
	for _, text := range []string{"nas", "[::1]:1", "a:b", "-o", "a,b", "fe80::1%a,b", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// mount and Ceph would take these for the start of an option, or of another monitor.
		if host, port, err := SplitHost(text); err == nil && (strings.HasPrefix(host, "-") || strings.ContainsAny(host+port, ", ;/")) {
			t.Errorf("%q gave %q and %q", text, host, port)
		}
	})
}
