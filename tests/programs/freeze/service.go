// Keeps 3 blocks of C's in a Go slice and drops 7, while goroutines are busy. It ends after a line of input:
// with that status, or by returning from main.
package main

/*
#include <pthread.h>
#include <stdlib.h>
static void *volatile last;
__attribute__((noinline)) void *drop_some(void *unused) {
	for (int i = 0; i < 7; i++) last = malloc(333);
	return last = unused;
}
void drop_on_thread(void) { pthread_t t; pthread_create(&t, 0, drop_some, 0); pthread_join(t, 0); }
__attribute__((noinline)) void *keep_one(void) { void *volatile block = malloc(2000); return block; }
*/
import "C"

import (
	"fmt"
	"os"
	"time"
	"unsafe"
)

var kept []unsafe.Pointer
var garbage [2][]byte

func main() {
	for i := 0; i < 3; i++ {
		kept = append(kept, C.keep_one())
	}
	C.drop_on_thread()
	for i := range garbage {
		go func(i int) {
			for {
				garbage[i] = make([]byte, 20000)
				C.free(C.malloc(50))
				time.Sleep(200 * time.Microsecond)
			}
		}(i)
	}
	fmt.Println("ready")
	var status int
	if _, err := fmt.Scanln(&status); err == nil {
		os.Exit(status)
	}
}
