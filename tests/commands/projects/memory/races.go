// Has two data races, and lives on after both.
package main

import "time"

var hits, misses int

func hit()  { hits++ }
func miss() { misses++ }

func main() {
	for _, count := range []func(){hit, miss} {
		go count()
		go count()
		time.Sleep(time.Second)
	}
	time.Sleep(time.Hour)
}
