// Two snapshots lock all shards in the order of a map, which differs from one loop to the next.
package flaky

import (
	"os"
	"sort"
	"sync"
	"testing"
	"time"
)

var mended = os.Getenv("MENDED") != ""

type shard struct {
	mu    sync.Mutex
	count int
}

func total(shards map[string]*shard) (sum int) {
	var names []string
	for name := range shards {
		names = append(names, name)
	}
	if mended {
		sort.Strings(names)
	}
	first, second := shards[names[0]], shards[names[1]]
	first.mu.Lock()
	second.mu.Lock()
	sum = first.count + second.count
	second.mu.Unlock()
	first.mu.Unlock()
	return sum
}

func TestSnapshotsFinish(t *testing.T) {
	shards := map[string]*shard{"east": {count: 1}, "west": {count: 2}}
	var group sync.WaitGroup
	for i := 0; i < 2; i++ {
		group.Add(1)
		go func() { defer group.Done(); total(shards) }()
	}
	waitFor(t, &group)
}

func waitFor(t *testing.T, group *sync.WaitGroup) {
	done := make(chan struct{})
	go func() { group.Wait(); close(done) }()
	limit := time.NewTimer(5 * time.Second)
	defer limit.Stop()
	select {
	case <-done:
	case <-limit.C:
		t.Fatal("the goroutines are stuck")
	}
}
