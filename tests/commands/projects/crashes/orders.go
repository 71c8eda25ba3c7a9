// Panics on its third order.
package main

import "time"

func ship(shelves []int, order int) int {
	return shelves[order]
}

func main() {
	for order := 0; ; order++ {
		time.Sleep(time.Second)
		println(ship([]int{7, 8}, order))
	}
}
