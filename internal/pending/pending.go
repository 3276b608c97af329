//go:build pending

// Package pending holds modules in go.mod until code imports them.
package pending

import (
	_ "charm.land/bubbletea/v2"
	_ "charm.land/lipgloss/v2"
	_ "github.com/alecthomas/chroma/v2/lexers"
	_ "github.com/anishathalye/porcupine"
	_ "github.com/bmatcuk/doublestar/v4"
	_ "github.com/chromedp/chromedp"
	_ "github.com/creack/pty"
	_ "github.com/google/btree"
	_ "github.com/google/jsonschema-go/jsonschema"
	_ "github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/modelcontextprotocol/go-sdk/mcp"
	_ "github.com/prometheus/client_golang/prometheus/promhttp"
	_ "golang.org/x/term"
	_ "golang.org/x/time/rate"
)
