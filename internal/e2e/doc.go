// Package e2e tests the real hub and worker programs as a user meets them.
//
// A test makes a world: a repository, a HOME and a PATH of its own. It writes a
// plan, scripts the agent, starts commands and waits for what they print or do.
// world_test.go, process_test.go and agent_test.go hold that harness, and
// testdata/verbs.sh what a scripted agent can say.
package e2e
