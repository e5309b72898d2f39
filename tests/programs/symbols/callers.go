package main

// #include <stdlib.h>
import "C"

//go:noinline
func openIndex() {
	C.calloc(1, 9001) /* calloc */
}

func main() {
	openIndex()
}
