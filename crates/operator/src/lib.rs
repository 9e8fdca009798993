//! Reconcilers that carry out the plan's decisions on a cluster.
