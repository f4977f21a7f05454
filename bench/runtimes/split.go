// Spends its time 60/30/10 in three functions: a loop, a recursion and a hash. Its argument is in seconds.
package main

import (
	"crypto/sha256"
	"os"
	"strconv"
	"syscall"
)

var sink int
var block [20000]byte

func used() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func count(until float64) {
	for used() < until {
		for step := 0; step < 100000; step++ {
			sink += step
		}
	}
}

// The compiler inlines this one.
func sixty(until float64) {
	count(until)
}

func thirty(until float64, depth int) {
	if depth > 0 {
		thirty(until, depth-1)
	} else {
		count(until)
	}
}

func ten(until float64) {
	for used() < until {
		sink += int(sha256.Sum256(block[:])[0])
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for round := 0; round < 10; round++ {
		sixty(used() + 0.06*seconds)
		thirty(used()+0.03*seconds, 20)
		ten(used() + 0.01*seconds)
	}
}
