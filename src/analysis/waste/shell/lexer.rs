pub(super) use crate::model::shell::{SimpleCommand, split};
