package main

import "C"

//export calledBack
//go:noinline
func calledBack() { fromCallback() }
