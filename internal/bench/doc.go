// Package bench holds the benchmarks that "make bench" runs. Each measures its
// baseline in the same run, and reports the ratio. See docs/performance.md.
package bench
