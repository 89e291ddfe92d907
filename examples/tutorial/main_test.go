package main

func Example() {
	run("mem:")
	// Output:
	// 1 <nil>
	// https://go.dev <nil>
	// / <nil>
	// https://go.dev <nil>
	// true
	// [{go 1}] <nil>
	// https://go.dev <nil>
	// [{blog ada }] <nil>
	// {spec ada go.dev/ref/spec} <nil>
}
