package store

import (
	pb "github.com/felloe-hq/felloe/gen/felloe/v1"
)

// Workflow returns a whole workflow by its version, or nil.
func (tx *Tx) Workflow(version string) *pb.Workflow {
	return decode[pb.Workflow](tx, tx.get(key(workflows, version)))
}

// PutWorkflow stores a whole workflow.
func (tx *Tx) PutWorkflow(whole *pb.Workflow) { tx.put(key(workflows, whole.GetVersion()), whole) }

// Pipeline returns the hub's layer of that name, or nil.
func (tx *Tx) Pipeline(name string) *pb.Workflow {
	return decode[pb.Workflow](tx, tx.get(key(pipelines, name)))
}

// PutPipeline stores a layer under its name.
func (tx *Tx) PutPipeline(layer *pb.Workflow) { tx.put(key(pipelines, layer.GetName()), layer) }

// DeletePipeline removes a layer.
func (tx *Tx) DeletePipeline(name string) { tx.set(key(pipelines, name), nil) }

// Pipelines names the stored layers, in order.
func (tx *Tx) Pipelines() (names []string) {
	for name := range tx.under(within(pipelines), "") {
		names = append(names, name)
	}
	return names
}
