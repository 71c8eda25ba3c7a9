// Panics in one of two places, with a number and a depth of calls that vary.
package main

import (
	"crypto/rand"
	"os"
)

//go:noinline
func ship(shelves []int, order int) int {
	return shelves[order]
}

//go:noinline
func refund(depth int, ledger map[int]int) {
	if depth > 0 {
		refund(depth-1, ledger)
	}
	ledger[depth]++
}

func main() {
	var dice [2]byte
	if _, err := rand.Read(dice[:]); err != nil {
		os.Exit(1)
	}
	if dice[0]%2 == 0 {
		println(ship(nil, int(dice[1])))
	}
	refund(1+int(dice[1]%8), nil)
}
