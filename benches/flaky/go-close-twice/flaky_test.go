// Two callers both see that a channel is open, and both close it.
package flaky

import (
	"os"
	"sync"
	"testing"
)

var mended = os.Getenv("MENDED") != ""

type server struct {
	once sync.Once
	quit chan struct{}
}

func (s *server) stop() {
	if mended {
		s.once.Do(func() { close(s.quit) })
		return
	}
	select {
	case <-s.quit:
	default:
		close(s.quit)
	}
}

func TestStopTwice(t *testing.T) {
	s := &server{quit: make(chan struct{})}
	var group sync.WaitGroup
	for i := 0; i < 2; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			defer func() {
				if problem := recover(); problem != nil {
					t.Error(problem)
				}
			}()
			s.stop()
		}()
	}
	group.Wait()
}
