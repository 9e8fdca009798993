//! What the operator and the program in a scanner's pod say to each other.
//!
//! It is a crate of its own because `plan` takes in no I/O, and the pod's program none of Kubernetes' types.
//! Running pods outlive an upgrade of the operator, so no name or code here may change its meaning.

mod exit;
mod output;
pub mod pod;
mod runner;

pub use self::exit::SidecarExit;
pub use self::output::Output;
pub use self::runner::{Call, Ending, LONGEST_HOLD, Order, Task, Ticket, Work};
