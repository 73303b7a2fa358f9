"""ClusterN: a pool of networks, their consensus, and one network that holds it. docs/clustern.md has the rules."""
