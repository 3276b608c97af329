package agent

import (
	_ "embed"

	"github.com/felloe-hq/felloe/internal/vocab"
)

var (
	//go:embed schemas/report.json
	reportSchema string
	//go:embed schemas/review.json
	reviewSchema string
	//go:embed schemas/rereview.json
	rereviewSchema string
	//go:embed schemas/final.json
	finalSchema string
)

// schemaOf returns the JSON Schema of a job's result, for agents that can enforce one.
func schemaOf(kind vocab.JobKind) string {
	switch kind {
	case vocab.Review:
		return reviewSchema
	case vocab.Rereview:
		return rereviewSchema
	case vocab.Final:
		return finalSchema
	default:
		return reportSchema
	}
}
